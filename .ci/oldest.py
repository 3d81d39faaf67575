"""Print pip constraints that hold each dependency of users at its lower bound."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
of_users = re.findall(r"\w+", extras["all"][0].removeprefix("plateaux"))
for requirement in project["dependencies"] + [one for name in of_users for one in extras[name]]:
    print(re.sub(r"\[.*?\]", "", requirement).replace(">=", "==", 1))
