"""What the tests of limits share: a run with 1 GiB of address space, and the least manifest."""

MIB = 1 << 20
HEAD = """name = "t"
shape = []
dtypes = ["f32"]
reference = "default"
"""
ARGUMENT = '[[argument]]\nname = "x{}"\nkind = "out"\ndims = [1]\n'
KERNEL = '[[kernel]]\nname = "k{}"\nsource = "k.cu"\nentry = "k"\ngrid = [1]\n'
SWEEP = ("sweep", "--dry-run", "--device", "cpu", "--shard", "0/20000")


def capped(warptune, *args, **options):
    """Returns the exit status and the messages. The cap on CPU time ends whatever is not quick."""
    caps = ("prlimit", f"--as={1024 * MIB}", "--cpu=60")
    # glibc reserves 64 MiB of addresses for each thread that allocates, up to 8 for each core.
    env = {"MALLOC_ARENA_MAX": "2", "WARPTUNE_CPU_THREADS": "2", **options.pop("env", {})}
    process = warptune.start(*args, under=caps, env=env, **options)
    messages = process.communicate(timeout=900)[1]
    return process.returncode, messages


def manifest(top="", kernel=""):
    return HEAD + top + "\n" + ARGUMENT.format("") + KERNEL.format("") + kernel


def constraint(text):
    return manifest(kernel=f'constraints = ["{text}"]')
