"""The service's OpenAPI document, with the state's own features, and a page of it that needs no network."""

import json
from importlib.metadata import version
from typing import Any

from belated.data.ids import MAX_ID_LENGTH
from belated.data.schema import Column, Kind, Schema
from belated.live.requests import LONGEST_LIST
from belated.report.page import Page, Part

LARGEST_BODY = 8 << 20

_EXAMPLES = {Kind.TEXT: "text", Kind.TIME: "2027-01-31", Kind.YES_NO: True}
_ID = {"type": ["string", "integer"], "maxLength": MAX_ID_LENGTH, "description": "The item's id."}
_TIME = {
    "type": ["string", "number", "null"],
    "description": "A date, or a number in the stream's unit. By default, now.",
}
_OUTCOME = {"type": ["string", "integer", "null"], "description": "How the item ended, if events have kinds."}
_ANSWER = {
    "id": {"type": ["string", "integer", "null"], "description": "As it was sent."},
    "score": {"type": "number", "minimum": 0, "maximum": 1, "description": "Higher means that an event is likelier."},
    "flag": {"type": "boolean", "description": "Whether to act on it."},
}
_STATUS = {
    "enum": ["waiting", "presumed", "confirmed", "closed"],
    "type": "string",
    "description": "Where the item stands.",
}
_REFUSALS = {
    "400": "The body is not JSON.",
    "401": "The token is missing or wrong.",
    "403": "A web page sent it, or the host is not this machine's name.",
    "404": "There is no such item or route.",
    "413": f"The body is over {LARGEST_BODY >> 20} MB, or the list has over {LONGEST_LIST:,} entries.",
    "415": "The Content-Type is not application/json.",
    "422": "A field is wrong. The message names it.",
    "503": "The journal can't be written, or there are too many connections. Send it again later.",
}


def specification(schema: Schema) -> dict[str, Any]:
    """In OpenAPI 3.1."""
    features = {
        "type": "object",
        "description": "Values by name. One that is null or left out is missing.",
        "properties": {column.name: _feature(column) for column in schema.features},
    }
    item = {"id": _ID, "time": _TIME, "features": features}
    shapes = {
        "Item": _shape(item, ["id", "features"]),
        "Question": _shape(item, ["features"]),
        "Event": _shape({"id": _ID, "time": _TIME, "outcome": _OUTCOME}, ["id"]),
        "Answer": {"type": "object", "properties": _ANSWER},
        "Standing": {"type": "object", "properties": _ANSWER | {"status": _STATUS}},
        "Receipt": {"type": "object", "properties": {"received": {"type": "integer", "description": "How many."}}},
        "Refusal": {"type": "object", "properties": {"error": {"type": "string", "description": "What to put right."}}},
    }
    by_id = {"parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}]}
    scored = "Score and remember an item, or a list of them. An item that comes again gets its first answer."
    paths = {
        "/items": {"post": _operation(scored, _one_or_many("Answer"), "Item")},
        "/events": {"post": _operation("Report an event, or a list of them.", _named("Receipt"), "Event")},
        "/events/{id}": {"delete": _operation("Take back an item's event.", _named("Receipt")) | by_id},
        "/score": {
            "post": _operation("Score as /items would, and change nothing.", _one_or_many("Answer"), "Question")
        },
        "/items/{id}": {"get": _operation("An item's status, and what it was told.", _named("Standing")) | by_id},
        "/health": {"get": _operation("Whether requests can be taken. It needs no token.", {"type": "object"})},
        "/metrics": {"get": _operation("Figures for Prometheus.", {"type": "string"}, media="text/plain")},
        "/": {"get": _operation("The status page.", {"type": "string"}, media="text/html")},
    }
    refusals = {code: {"description": why, "content": _json(_named("Refusal"))} for code, why in _REFUSALS.items()}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "belated",
            "version": version("belated"),
            "description": "A request is on the disk before it is answered. A list is taken whole or not at all.",
        },
        "paths": paths,
        "components": {
            "schemas": shapes,
            "responses": refusals,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
        "security": [{}, {"token": []}],
    }


def page_of(document: dict[str, Any]) -> Page:
    """The routes, their shapes and the refusals, as tables."""
    routes = [["route", "body", "answer", "what it does"]]
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            body = _title(operation["requestBody"]) if "requestBody" in operation else ""
            routes.append(
                [f"{method.upper()} {path}", body, _title(operation["responses"]["200"]), operation["summary"]]
            )
    parts = [Part("Routes", "Bodies are JSON, sent as application/json.", routes, is_prose=True)]

    shapes = document["components"]["schemas"]
    features = shapes["Item"]["properties"]["features"]["properties"]
    example = {"id": "item-1", "features": {name: feature["examples"][0] for name, feature in features.items()}}
    parts.append(Part("An example", "", [["POST /items"], [json.dumps(example, ensure_ascii=False)]], is_prose=True))
    for name, shape in shapes.items():
        rows = [["field", "type", "needed", "meaning"]]
        for field, about in shape["properties"].items():
            types = " or ".join(about["type"]) if isinstance(about["type"], list) else about["type"]
            rows.append([field, types, "yes" if field in shape.get("required", ()) else "", about["description"]])
        parts.append(Part(name, "", rows, is_prose=True))
    refusals = [[code, about["description"]] for code, about in document["components"]["responses"].items()]
    parts.append(Part("Refusals", "None of them changes anything.", [["status", "why"], *refusals], is_prose=True))
    notes = [document["info"]["description"], "The OpenAPI document is at /openapi.json."]
    return Page("OpenAPI", ["The routes of this service"], notes, parts)


def _feature(column: Column) -> dict[str, Any]:
    return {"type": ["number", "string", "boolean", "null"], "examples": [_EXAMPLES.get(column.kind, 1.5)]}


def _shape(fields: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {"type": "object", "properties": fields, "required": required, "additionalProperties": False}


def _named(shape: str) -> dict[str, Any]:
    return {"$ref": f"#/components/schemas/{shape}", "title": shape}


def _one_or_many(shape: str) -> dict[str, Any]:
    many = {"type": "array", "items": _named(shape), "maxItems": LONGEST_LIST}
    return {"oneOf": [_named(shape), many], "title": f"{shape}, or a list"}


def _json(shape: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": shape}}


def _title(message: dict[str, Any]) -> str:
    [(media, content)] = message["content"].items()
    return content["schema"].get("title", media)


def _operation(summary: str, answer: dict[str, Any], body: str = "", media: str = "application/json") -> dict[str, Any]:
    responses: dict[str, Any] = {"200": {"description": "The answer.", "content": {media: {"schema": answer}}}}
    responses |= {code: {"$ref": f"#/components/responses/{code}"} for code in _REFUSALS}
    operation: dict[str, Any] = {"summary": summary, "responses": responses}
    if body:
        operation["requestBody"] = {"required": True, "content": _json(_one_or_many(body))}
    return operation
