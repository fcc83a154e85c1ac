"""Writes TFRecord files."""

from __future__ import annotations

from typing import Any

from tracefn import _core
from tracefn._ops.adapters import require
from tracefn._values.paths import path_bytes


class TFRecordOptions:
    """How a TFRecord file is compressed: "GZIP", "ZLIB" or not, with zlib's settings.

    `flush_mode` and the sizes of buffers are hints, which change no record.
    """

    def __init__(
        self,
        compression_type: str | None = None,
        flush_mode: int | None = None,
        input_buffer_size: int | None = None,
        output_buffer_size: int | None = None,
        window_bits: int | None = None,
        compression_level: int | None = None,
        compression_method: int | None = None,
        mem_level: int | None = None,
        compression_strategy: int | None = None,
    ) -> None:
        self.get_compression_type_string(compression_type)
        self.compression_type = compression_type
        self.flush_mode = flush_mode
        self.input_buffer_size = input_buffer_size
        self.output_buffer_size = output_buffer_size
        self.window_bits = window_bits
        self.compression_level = compression_level
        self.compression_method = compression_method
        self.mem_level = mem_level
        self.compression_strategy = compression_strategy

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """The name of the compression, or "", for options or for a name or None."""
        kind = options.compression_type if isinstance(options, TFRecordOptions) else options
        if kind not in (None, "", "GZIP", "ZLIB"):
            raise ValueError(f'the compression must be None, "GZIP" or "ZLIB", but is {kind!r}')
        return kind or ""


class TFRecordWriter:
    """Writes strings to a new file, which `tf.data.TFRecordDataset` reads.

    `options` are TFRecordOptions, or the name of a compression. Close it, or use it in a `with`,
    to learn whether the last records could be written.
    """

    def __init__(self, path: Any, options: TFRecordOptions | str | None = None) -> None:
        chosen = options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)
        method = chosen.compression_method
        require("TFRecordWriter", "compression_method", method, None, 8)  # Deflate.
        self._writer = _core.open_record_writer(
            path_bytes(path),
            TFRecordOptions.get_compression_type_string(chosen),
            -1 if chosen.compression_level is None else chosen.compression_level,
            chosen.window_bits or 15,
            chosen.mem_level or 9,
            chosen.compression_strategy or 0,
        )

    def write(self, record: bytes | str) -> None:
        """Adds a record."""
        if isinstance(record, str):
            record = record.encode()
        elif isinstance(record, (bytearray, memoryview)):
            record = bytes(record)
        elif not isinstance(record, bytes):
            raise TypeError(
                f"a record must be bytes, but is a {type(record).__name__}. Call "
                "SerializeToString() on a message, or numpy() on a string tensor."
            )
        self._writer.write(record)

    def flush(self) -> None:
        """Makes the records so far readable from the file."""
        self._writer.flush()

    def close(self) -> None:
        """Writes what is left."""
        self._writer.close()

    def __enter__(self) -> TFRecordWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
