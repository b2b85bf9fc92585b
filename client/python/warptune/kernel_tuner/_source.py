"""A kernel's source and compiler options, as a template's."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from warptune._types import InvalidInput
from warptune.kernel_tuner._branches import Function
from warptune.kernel_tuner._space import Space

# warptune chooses the architecture, and needs C++17. NVRTC always optimises, and has no -O.
_NEEDLESS = re.compile(r"--?std=c\+\+(03|11|14)|(-arch|--gpu-architecture|--offload-arch)=.*")
_NEEDLESS_ON_CUDA = re.compile(r"-O[1-3]")
_TAKES_WORD = ("-I", "--include-path", "-D", "-arch", "-std", "-Xptxas")


def is_unroll_factor(name: str) -> bool:
    return "loop_unroll_factor" in name


def _is_path(source: Any) -> bool:
    return isinstance(source, os.PathLike) or (
        isinstance(source, str) and not re.search(r"[\n(;{#]", source)
    )


class Source:
    """One file, which starts with the macros that the manifest's parameters do not give."""

    def __init__(self, kernel_source: Any, space: Space) -> None:
        self._space, self._lines = space, list[str]()
        main, *headers = kernel_source if isinstance(kernel_source, list) else [kernel_source]
        if not all(map(_is_path, headers)):
            raise InvalidInput("in a list of sources, all but the first must be files' names")
        self._folders = [Path(one).absolute().parent for one in [main, *headers] if _is_path(one)]
        if _is_path(main):
            path = Path(main).absolute()
            text = path.read_text("utf-8-sig", "surrogateescape")
            self.text = f"#line 1 {json.dumps(str(path), ensure_ascii=False)}\n{text}"
        elif callable(main):
            self.text = self._choice(lambda parameters: f"#line 1\n{main(parameters)}")
        elif isinstance(main, str):
            self.text = f"#line 1\n{main}"
        else:
            raise TypeError("kernel_source must be source text, a file's name or a function")
        if "__global__" not in self.text and "#include" not in self.text:
            raise InvalidInput("kernel_source has no __global__ function, so it is no CUDA or HIP")

    def define_parameters(self, more: Mapping[str, str]) -> None:
        """What Kernel Tuner defines by itself. `more` are formulas, by the name of their macro."""
        self._lines.append("#define kernel_tuner 1")
        for name, ours in self._space.names.items():
            if ours != name:
                self._define(name, name)
        self._space.derived.update(more)

    def define(self, defines: Mapping[str, Any]) -> None:
        for name, value in defines.items():
            if not name.isidentifier():
                raise InvalidInput(f"'{name}' cannot be a macro's name")
            if self._space.names.get(name) != name:
                self._define(name, value)

    def _define(self, name: str, value: Any) -> None:
        function = value if callable(value) else lambda p: self._substitute(str(value), p)

        def line(parameters: Any) -> str:
            return f"#define {name} {function(parameters)}".replace("\n", "\\\n")

        self._lines.append(self._choice(line))

    def _substitute(self, text: str, parameters: Any) -> str:
        return re.sub(r"\w+", lambda word: str(parameters.get(word[0], word[0])), text)

    def _choice(self, function: Function) -> str:
        """Text from which the preprocessor takes what the function gives for a configuration."""
        macro, texts = self._space.variants(function)
        if len(texts) == 1:
            return texts[0]
        return "".join(f"#if {macro} == {i}\n{text}\n#endif\n" for i, text in enumerate(texts))

    def entry(self, kernel_name: str) -> str:
        """With a macro for each parameter among its template arguments."""
        name, bracket, arguments = kernel_name.partition("<")

        def macro(word: re.Match[str]) -> str:
            if word[0] not in self._space.textual:
                return self._space.names.get(word[0], word[0])
            self._define(f"wt_text_{word[0]}", word[0])
            return f"wt_text_{word[0]}"

        return name + bracket + re.sub(r"\w+", macro, arguments)

    def file(self) -> str:
        return "\n".join([*self._lines, self.text, ""])

    def flags(self, options: Sequence[str] | None, backend: str) -> list[str]:
        """Paths start at the working directory, as they would for a compiler in this process."""
        if isinstance(options, str):
            raise TypeError("compiler_options must be a list of strings")
        flags, rest = [], iter(options or ())
        for option in rest:
            if option in _TAKES_WORD:
                option += ("" if len(option) == 2 else "=") + next(rest, "")
            if found := re.fullmatch(r"(?:-I|--include-path=) ?(.+)", option):
                option = f"-I{os.path.abspath(found[1])}"
            needless = backend == "cuda" and _NEEDLESS_ON_CUDA.fullmatch(option)
            if not needless and not _NEEDLESS.fullmatch(option):
                flags.append(option)
        if re.search(r'#\s*include\s*"', self.text):
            flags += [f"-I{folder}" for folder in dict.fromkeys([*self._folders, Path.cwd()])]
        return flags
