"""A client of the REST API, which checks every answer against deploy/openapi.json."""
import http.client
import json
import re

from manifests import SOURCE, flatten

OPENAPI = json.loads((SOURCE / "deploy/openapi.json").read_text())
TYPES = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,),
         "array": (list,), "object": (dict,)}


def resolve(item):
    if "$ref" not in item:
        return item
    _, _, section, name = item["$ref"].split("/")
    return OPENAPI["components"][section][name]


def check(value, schema, where):
    schema = resolve(schema)
    if not schema or (value is None and schema.get("nullable")):
        return
    assert type(value) in TYPES[schema["type"]], f"{where}: {value!r} is no {schema['type']}"
    assert value in schema.get("enum", [value]), f"{where}: {value!r} is not allowed"
    for key in schema.get("required", []):
        assert key in value, f"{where} lacks {key}"
    for item in value if isinstance(value, list) else []:
        check(item, schema["items"], where + "[]")
    for key in value if isinstance(value, dict) else []:
        inner = schema.get("properties", {}).get(key, schema.get("additionalProperties", {}))
        assert inner is not False, f"{where}.{key} is not documented"
        check(value[key], inner, f"{where}.{key}")


def template_of(target):
    path = target.partition("?")[0]
    return path if path in OPENAPI["paths"] else next(
        (each for each in OPENAPI["paths"]
         if re.fullmatch(re.sub(r"{\w+}", "[^/]+", each), path)), None)


def lines(explanation, title=None):
    return [line["text"] for section in explanation["sections"]
            if title in (None, section["title"]) for line in section["lines"]]


def documents(*objects):
    return "\n---\n".join(map(json.dumps, flatten(objects)))


def samples(text):
    return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2])
            for line in text.splitlines() if not line.startswith("#")}


class Api:
    def __init__(self, port, token=None, tls=None):
        self.port, self.token, self.tls = port, token, tls
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{port}"
        self.answered, self.headers = set(), None

    def send(self, method, target, body, headers):
        connection = (
            http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=self.tls)
            if self.tls else http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))
        proof = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            connection.request(method, target, body and body.encode(), {**proof, **headers})
            response = connection.getresponse()
            self.headers = response.headers
            return response.status, response.read().decode()
        finally:
            connection.close()

    def ask(self, target, body=None, status=200, method=None, **headers):
        method = method or ("GET" if body is None else "POST")
        got, text = self.send(method, target, body, headers)
        assert got == status, f"{method} {target}: {got} {text[:500]}"
        kind = self.headers.get_content_type()
        answer = json.loads(text) if kind == "application/json" else text
        operation = OPENAPI["paths"].get(template_of(target), {}).get(method.lower())
        assert operation or status != 200, f"{target} is not documented"
        if operation:
            responses = operation["responses"]
            content = resolve(responses.get(str(status), responses["default"]))["content"]
            check(answer, content.get(kind, content.get("*/*"))["schema"], target)
        if status == 200:
            self.answered.add(template_of(target))
        return answer

    def items(self, what):
        return self.ask(f"/api/v1/{what}")["items"]

    def names(self, what):
        return [item["name"] for item in self.items(what)]

    def explain(self, what, **options):
        return self.ask(f"/api/v1/explain/{what}", **options)

    def metrics(self):
        return samples(self.ask("/metrics"))
