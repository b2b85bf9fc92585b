"""What a stage has to work with: the bundle, its GPU, and a way to run programs in time."""

import json
import os
import subprocess
import time


class StepFailed(Exception):
    pass


def require(condition, evidence):
    if not condition:
        raise StepFailed(json.dumps(evidence))


class Kit:
    def __init__(self, bundle, home, output_folder):
        self.bundle = bundle
        self.output_folder = output_folder
        self.env = {**os.environ, "WARPTUNE_HOME": str(home)}
        self.deadline = time.monotonic() + 120
        self.doctor = self.warptune("doctor", statuses=(0, 1))
        usable = [one for one in self.doctor["backends"] if one["on"] and one["backend"] != "cpu"]
        self.device = usable[0]["devices"][0] if usable else None
        if self.device and self.device["backend"] == "cuda":
            self.env["WARPTUNE_NVRTC"] = usable[0]["compiler"]

    def run(self, *command, statuses=(0,)):
        """Returns the JSON that the command prints. Raises StepFailed, also when time is up."""
        left_s = self.deadline - time.monotonic()
        if left_s <= 0:
            raise StepFailed("the stage's time was spent before this step")
        try:
            done = subprocess.run(
                [*map(str, command)], env=self.env, capture_output=True, text=True, timeout=left_s
            )
        except subprocess.TimeoutExpired:
            raise StepFailed("the stage's time ran out") from None
        if done.returncode not in statuses:
            raise StepFailed(f"{done.stderr[-3000:]}{done.stdout[-9000:]}".strip())
        return json.loads(done.stdout)

    def warptune(self, *args, **options):
        return self.run(self.bundle / "bin/warptune", *args, "--json", **options)

    def export(self, path):
        """All that has been measured so far."""
        self.deadline = time.monotonic() + 60
        self.warptune("export", path)

    def on_gpu(self, *args, **options):
        return self.warptune(*args, "--device", self.device["id"], **options)
