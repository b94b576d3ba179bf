"""Which column of a stream file is the time, the event, or the id."""

from dataclasses import replace

from belated.data.options import Options
from belated.data.problems import Problem
from belated.data.raw import RawColumn
from belated.data.reader import Reader
from belated.data.schema import Column, Kind, Schema
from belated.data.words import name_key
from belated.errors import InputError
from belated.stream import commit_guru

_KINDS = {"time": Kind.TIME, "event_time": Kind.TIME, "label": Kind.YES_NO, "delay": Kind.NUMBER, "id": Kind.TEXT}


def with_named_roles(schema: Schema, options: Options) -> Schema:
    """The schema with the preset and the columns that the user names, where it has none yet."""
    if options.event_time and options.delay:
        raise InputError("--label and --delay stand in for --event-time. Give them or it, not both.")
    if schema.features and options.preset not in (None, schema.preset):
        raise InputError("This state was not made with that preset. Leave out --preset, or start a new state.")
    if options.preset and (options.ignore or options.text):
        raise InputError("The preset chooses its own features. Leave out --ignore and --text, or --preset.")
    schema = replace(schema, preset=schema.preset or options.preset).with_named_outcomes(options)
    if options.delay and not (
        options.label or options.outcome or schema.preset or {"label", "outcome"} & {*schema.roles}
    ):
        raise InputError("--label and --delay go together: whether each item had an event, and after how many days.")
    for role in _KINDS:
        if getattr(options, role) and role not in schema.roles:
            schema = schema.with_role(role, new_column(role, getattr(options, role), options))
    return schema


def new_column(role: str, name: str, options: Options) -> Column:
    """A column for a role. `--missing 0` is about values, so it does not reach a label or an id."""
    kind = _KINDS.get(role, Kind.TEXT)
    return Column.named(name, options, kind) if kind == Kind.TIME else Column(name, kind)


def names_for(role: str, schema: Schema, options: Options) -> tuple[str, ...]:
    """The names that a role's column may go by."""
    if named := getattr(options, role):
        return (named,)
    saved = (schema.roles[role].name,) if role in schema.roles else ()
    if schema.preset:
        return (*saved, *commit_guru.COLUMNS.get(role, (role,)))
    return saved or (role,)


def roles_of(schema: Schema, options: Options) -> list[str]:
    """The roles that the stream's files may fill. Its events are times, or labels with delays."""
    by_delay = not options.event_time and (
        options.delay or "delay" in schema.roles or (schema.preset and "event_time" not in schema.roles)
    )
    # With a table of events, --positive alone speaks of that table's outcomes.
    has_outcomes = options.outcome or "outcome" in schema.roles or (options.positive and options.events is None)
    has_labels = "label" in schema.roles or (by_delay and not has_outcomes)
    optional = {"label": has_labels, "outcome": has_outcomes}
    return ["time", *(role for role in optional if optional[role]), "delay" if by_delay else "event_time", "id"]


def find_roles(reader: Reader, schema: Schema, needs_events: bool) -> dict[str, RawColumn]:
    """The table's column for each role that it has. One that it needs and lacks is a problem."""
    options = reader.options
    columns = {}
    for role in roles_of(schema, options):
        names = names_for(role, schema, options)
        if role == "id":
            is_needed = bool(options.id) or (not schema.preset and names != ("id",))
        else:
            is_needed = role == "time" or needs_events or (role == "delay" and "label" in columns)
            is_needed |= role == "outcome" and bool(options.outcome) and options.events is None and not schema.features
        raw = reader.table.find(*names)
        if raw is None and is_needed:
            reader.require(names[0], _cure(reader, schema, role))
        elif raw is not None:
            columns[role] = raw
            reader.refuse_twins(raw)
    if "delay" in columns and not {"label", "outcome"} & {*columns} and not needs_events:
        reader.problems.append(Problem("There is a delay, but no label beside it.", _cure(reader, schema, "label")))
    if not (schema.features or schema.preset):
        _refuse_unclaimed_outcome(reader, columns)
    return columns


def _refuse_unclaimed_outcome(reader: Reader, columns: dict[str, RawColumn]) -> None:
    """As a feature it would be known too soon, and every ending would pass for an event."""
    options = reader.options
    raw = reader.table.find("outcome")
    if raw and raw not in columns.values() and "outcome" not in map(name_key, (*options.ignore, *options.keep)):
        cure = (
            f"Name the outcomes that are events with {options.spell('positive')}. If every event time is an event, "
            f"give {options.spell('ignore', raw.name)}; or {options.spell('keep', raw.name)}, if the column is "
            "known when an item arrives."
        )
        reader.problems.append(Problem(f"The column {raw.name!r} seems to say how each item ended.", cure, raw.name))


def _cure(reader: Reader, schema: Schema, role: str) -> str:
    if not schema.preset and reader.table.find(*commit_guru.COLUMNS["label"]):
        return "For a Commit Guru file, add --preset commit-guru."
    option = f"Name the right one with {reader.options.spell(role)}"
    return f"{option}, or give --label with --delay." if role == "event_time" else f"{option}."
