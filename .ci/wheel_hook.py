"""Put machine code in the wheel. `nox -s wheel` turns this hook on; other builds leave it off."""

import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MachineCodeHook(BuildHookInterface):
    """Compiles every declared signature, for each level of this architecture that is shipped."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Compile into a folder outside the sources, and add it to the package."""
        sys.path.insert(0, self.root)
        from fastclf._core.compile import cache, levels
        from fastclf._core.compile.declared import declarations
        from fastclf._core.compile.workers import compile_all
        from fastclf._core.threads.limits import thread_count

        self._folder = tempfile.TemporaryDirectory()
        variants = declarations()
        for level in levels.SHIPPED:
            self.app.display_info(f"Compiling {len(variants)} loops for {level.name}")
            for entry in compile_all(variants, level, thread_count()):
                cache.write(entry, Path(self._folder.name))
                cache.save(entry)  # So that the next build compiles only what has changed.
        build_data["force_include"][self._folder.name] = f"fastclf/{cache.SHIPPED.name}"
        build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        """Remove the folder."""
        self._folder.cleanup()
