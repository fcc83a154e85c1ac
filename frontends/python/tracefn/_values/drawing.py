"""Pictures of graphs, as text for Graphviz and in notebooks."""

from __future__ import annotations

import functools
from typing import Any

# A larger picture takes Graphviz long, and is too large to read in a notebook.
_MOST_BOXES = 500
_MOST_SECONDS = 10
_MOST_LISTED_CHARACTERS = 5000


def name_bytes(name: object) -> bytes:
    """Any name, as the extension takes it."""
    return str(name).encode(errors="backslashreplace")


@functools.lru_cache(maxsize=1)  # A notebook asks for each format in turn.
def _run_graphviz(program: str, dot: str) -> tuple[str | None, str]:
    """The SVG, or None and the reason."""
    import subprocess

    try:
        done = subprocess.run(
            [program, "-Tsvg"],
            input=dot.encode(),
            capture_output=True,
            timeout=_MOST_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return None, f"Graphviz needs more than {_MOST_SECONDS} seconds to draw this graph."
    except OSError as error:
        return None, f"Graphviz cannot be run: {error}."
    _, tag, rest = done.stdout.decode(errors="replace").partition("<svg")
    if done.returncode != 0 or not tag:
        return None, f"Graphviz failed: {done.stderr.decode(errors='replace')[:300].strip()}"
    return tag + rest, ""


class Drawable:
    """What has a graph to draw. A notebook shows the picture, or a listing if it cannot."""

    __slots__ = ()

    def _to_draw(self) -> tuple[Any, list[str]]:
        """The extension's graph, and the names of its outputs if they have any."""
        raise NotImplementedError

    def _draw(self) -> tuple[str, int]:
        graph, output_names = self._to_draw()
        return graph.draw([name_bytes(name) for name in output_names])

    def to_dot(self) -> str:
        """A picture of the graph in Graphviz's DOT language, which `dot -Tsvg` renders."""
        return self._draw()[0]

    def _render(self) -> tuple[str | None, str]:
        import shutil

        dot, boxes = self._draw()
        if boxes > _MOST_BOXES:
            return None, f"A picture of {boxes} boxes is too large to show here."
        if (program := shutil.which("dot")) is None:
            return None, "Install Graphviz, with `dot` on the PATH, to see this graph as a picture."
        return _run_graphviz(program, dot)

    def _repr_svg_(self) -> str | None:
        return self._render()[0]

    def _repr_html_(self) -> str | None:
        import html

        svg, reason = self._render()
        if svg is not None:
            return None
        listing = self._to_draw()[0].text()
        if len(listing) > _MOST_LISTED_CHARACTERS:
            listing = listing[:_MOST_LISTED_CHARACTERS] + "…"
        listing = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in listing)
        return (
            f"<p>{html.escape(reason)} <code>to_dot()</code> gives its source.</p>"
            f"<pre>{html.escape(listing)}</pre>"
        )
