"""Print the package's requirements and those of its tests, each pinned to its lowest version."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["test"]:
    print(requirement.replace(">=", "=="))
print("python-dateutil==2.8.2")  # pandas's own lowest; it cannot read the zones of the newest
