"""Write docs/settings.md from the settings' own types and docstrings: `make docs`."""

import json
from collections.abc import Iterator
from pathlib import Path

from qsoanalysis.section import Section
from qsoanalysis.study.recipes import RECIPES
from qsoanalysis.study.settings import Settings

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """# Settings

`study.toml` holds every setting of a study, so a new default changes no old study. Edit it, or give
`--set KEY=VALUE` to `init`, `open` or `run`; a value is TOML, or else plain text.

```console
$ qsoviz run my-study --until library --set selection.training_sn=8 --set mg_ii.centre=2799.942
```

"B&D" is Brodzeller & Dawson (2022). This page is written from the code by `make docs`.

## Recipes

`--set recipe=NAME` changes several settings at once.

| Recipe | Sets |
|---|---|"""


def _rows(section: Section, prefix: str) -> Iterator[str]:
    values = section.model_dump(mode="json")
    for name, field in type(section).model_fields.items():
        if isinstance(inner := getattr(section, name), Section) and not field.description:
            yield from _rows(inner, f"{prefix}{name}.")
        else:
            default = json.dumps(values[name], ensure_ascii=False)
            shown = f"`{default}`" if len(default) < 45 else "see `study.toml`"
            yield f"| `{prefix}{name}` | {shown} | {' '.join((field.description or '').split())} |"


def text() -> str:
    lines = [INTRODUCTION]
    for name, changes in RECIPES.items():
        sets = ", ".join(f"`{key}={json.dumps(value)}`" for key, value in changes.items())
        lines.append(f"| `{name}` | {sets} |")
    for name, section in Settings():
        lines += [
            f"\n## {name}\n\n| Setting | Default | Meaning |\n|---|---|---|",
            *_rows(section, f"{name}."),
        ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), "utf-8")
