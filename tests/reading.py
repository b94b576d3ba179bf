"""One file, read a column at a time."""

from belated.data.columns import read_features
from belated.data.options import Options
from belated.data.reader import Reader
from belated.data.schema import Column, Kind, Schema
from belated.data.times import read_times
from belated.io.header import Wanted
from belated.io.sources import open_table, require_rows


class Table:
    def __init__(self, path, wanted=(), **options):
        self.options = Options(**options)
        self.raw = open_table(path, Wanted([(name,) for name in wanted], self.options.header, self.options.sheet))
        require_rows(self.raw)
        self.names = [column.name for column in self.raw.columns]
        self.n_rows = len(self.raw.rows)

    def text(self, name):
        return self._read(lambda reader: reader.texts(self.raw.find(name)).tolist())

    def numbers(self, name):
        return self._read(lambda reader: reader.numbers(self.raw.find(name), Column(name, Kind.NUMBER))[1])

    def times(self, name):
        return self._read(lambda reader: read_times(reader, self.raw.find(name), Column(name)).seconds)

    def features(self, names):
        return self._read(lambda reader: read_features(reader, Schema().naming(names, self.options))[1])

    def _read(self, read):
        reader = Reader(self.raw, self.options, Schema())
        result = read(reader)
        reader.finish()
        return result
