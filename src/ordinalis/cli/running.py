"""What every command does around its call: checking paths, printing, and the exit status."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from typer import Context, Exit

from ordinalis.advice import in_terms_of
from ordinalis.cli import values
from ordinalis.errors import CheckWarning, OrdinalisError
from ordinalis.files import as_path, atomic_write
from ordinalis.io.reading.data_file import DataFile
from ordinalis.words import printable

if TYPE_CHECKING:
    from ordinalis.report.result import Result

BAD_INPUT, CHECKS_FAILED, INTERRUPTED = 2, 3, 130


class Run:
    """One command with its flags."""

    def __init__(self, context: Context, writes: Mapping[str, str]) -> None:
        self._command, self._given = str(context.command.name), context.params
        self.flags = {flag for option in context.command.params for flag in option.opts}
        self.extra_words = context.args  # those that follow no flag of their own
        self._writes = {"report": "report", "save": "save", **writes}  # the methods, by flag
        self.csv_table: Callable[[Any], Any] = lambda result: result.tables()["table"]
        self.written: dict[str, Result] = {}  # what a flag writes, if not the result itself

    @property
    def is_saving(self) -> bool:
        return self._given["save"] is not None

    @property
    def sampling(self) -> dict[str, Any]:
        """The arguments of `Model.fit`."""
        given = {name: self._given[name] for name in ("chains", "draws", "threads", "seed")}
        return {name: value for name, value in given.items() if value is not None}

    @property
    def reading(self) -> dict[str, Any]:
        """Those of `levels`, `missing`, `weights`, `link` and the design that the command has."""
        given = self._given
        lists = {
            name: values.labels(given[name]) for name in ("levels", "missing") if name in given
        }
        single = ("weights", "link", "survey_weights", "strata", "clusters")
        return lists | {name: given[name] for name in single if name in given}

    def columns(self, given: Sequence[str] | None) -> list[str] | None:
        """Return the columns that a flag lists. The file settles which commas belong to a name."""
        if not given:
            return None
        known: list[str] = []
        if any(", " in text for text in given):
            from ordinalis.io.reading.tables import column_names

            hints = [text for text in given if "," not in text]
            known = column_names(self.data, hints)
        return [name for text in given for name in values.columns(text, known)]

    @property
    def data(self) -> Any:
        """The input file, with the flags that say how to read it."""
        return DataFile(self._given["file"], self._given["encoding"], self._given["sheet"])

    def check_paths(self) -> None:
        """Refuse, before any work, an output that cannot be written or would replace the input."""
        names = {"the input file": "file", **{f"--{name}": name for name in self._writes}}
        paths = {
            role: as_path(path)
            for role, name in names.items()
            if (path := self._given.get(name)) is not None
        }
        for (first, a), (second, b) in combinations(paths.items(), 2):
            if _is_one_file(a, b):
                raise OrdinalisError(
                    f"{second} would replace {first}, {str(a)!r}. Choose another path."
                )
        for role, path in paths.items():
            # Opening a pipe would wait for its reader, and closing it would end that reader.
            if role.startswith("--") and not (os.path.exists(path) and path.is_fifo()):
                with suppress(_Rehearsal), atomic_write(path):
                    raise _Rehearsal

    def finish(self, result: "Result") -> None:
        """Print a result, write its files, and exit with the verdict of its checks."""
        from ordinalis.cli.formats import as_csv, as_json
        from ordinalis.report.typesetting import format_sections

        checks, style = result.checks(), self._given["style"]
        verdict = _printable_lines(checks.verdict)
        if style == "table":
            _write(sys.stdout, f"{result}\n")
        else:
            self.tell(format_sections(result.facts()))
            text = (
                as_csv(self.csv_table(result)) if style == "csv" else as_json(self._command, result)
            )
            _write(sys.stdout, text, "utf-8")
            for remark in checks.remarks:
                self.tell(printable(remark))
        if style != "table" or not checks.ok:
            self.tell(verdict.partition("\n")[0] if style == "table" else verdict)
        for name, method in self._writes.items():
            if (path := self._given.get(name)) is not None:
                getattr(self.written.get(name, result), method)(path)
        if not checks.ok:
            raise Exit(CHECKS_FAILED)

    def write_csv(self, table: Any) -> None:
        """Print a table that is the command's whole answer."""
        from ordinalis.cli.formats import as_csv

        _write(sys.stdout, as_csv(table), "utf-8")

    def tell(self, note: str) -> None:
        """Write a note to standard error, if that can be written."""
        with suppress(OrdinalisError):
            _write(sys.stderr, note + "\n")

    def complain(self, message: str) -> None:
        """Write an error."""
        self.tell(f"Error: {_printable_lines(message)}")


@contextmanager
def running(context: Context, writes: Mapping[str, str]) -> Iterator[Run]:
    """Check the output paths, and turn whatever stops the command into a message and a status."""
    run = Run(context, writes)
    try:
        run.check_paths()
        with warnings.catch_warnings(), in_terms_of(run.flags):
            warnings.simplefilter("ignore", CheckWarning)  # `finish` reports the checks
            yield run
    except OrdinalisError as error:
        run.complain(str(error))
        raise Exit(BAD_INPUT) from None
    except MemoryError:
        run.complain("There is not enough memory. Ask for fewer --draws, or use a smaller model.")
        raise Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        run.tell("Interrupted.")
        raise Exit(INTERRUPTED) from None


class _Rehearsal(Exception):
    """Abandons a write that was started only to see that it could be."""


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def _is_one_file(a: Path, b: Path) -> bool:
    with suppress(OSError):
        return a.samefile(b)
    return os.path.realpath(a) == os.path.realpath(b)


def _write(stream: TextIO | None, text: str, encoding: str | None = None) -> None:
    """Write text that the stream's encoding may lack, to a reader that may have gone."""
    if stream is None:
        return
    try:
        stream.flush()
        stream.buffer.write(text.encode(encoding or stream.encoding, "backslashreplace"))
        stream.buffer.flush()
    except OSError as error:
        # Python flushes again as it exits, which must find somewhere to write.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise OrdinalisError(f"Cannot write the results: {error.strerror}.") from error
