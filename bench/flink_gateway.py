"""Flink's SQL Gateway on loopback, and a client for it or for flott's."""

import contextlib
import http.client
import json
import socket
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import prepare
from measure import Command, Process, free_addresses

HOST = "127.0.0.1"
ON_LOOPBACK = ["rest.address", "rest.bind-address", "jobmanager.bind-host", "taskmanager.bind-host"]


def free_ports(count: int) -> list[int]:
    return [int(address.rsplit(":")[1]) for address in free_addresses(count)]


@contextlib.contextmanager
def serving(command: Command, port: int, output: Path, env: Mapping[str, str] | None = None) -> Iterator[None]:
    with Process(command, output, env) as process:
        while not process.has_ended():
            with contextlib.suppress(ConnectionError), socket.create_connection((HOST, port)):
                break
            time.sleep(0.05)
        else:
            raise SystemExit(process.log.read_text())
        yield


@contextlib.contextmanager
def flink() -> Iterator[int]:
    """A session cluster with its task manager up, and a gateway to it. Gives the gateway's port."""
    folder, (rest, port) = prepare.empty_folder("flink-gateway"), free_ports(2)
    settings = dict.fromkeys(ON_LOOPBACK, HOST) | {
        "rest.port": str(rest),
        "sql-gateway.endpoint.rest.address": HOST,
        "sql-gateway.endpoint.rest.bind-address": HOST,
        "sql-gateway.endpoint.rest.port": str(port),
        "execution.target": "remote",
        "taskmanager.numberOfTaskSlots": "2",
    }
    (folder / "config.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    jar = prepare.maven_jar("org.apache.flink:flink-sql-gateway:2.3.0")
    command = ["java", "-cp", prepare.flink_class_path(prepare.peers(), "ServeGateway", jar), "ServeGateway"]
    with serving(command, port, folder / "stdout", {"FLINK_CONF_DIR": str(folder)}):
        yield port


class Session:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection(HOST, port)
        self.path = "/v4/sessions/" + self.ask("POST", "/v4/sessions", {})["sessionHandle"]

    def ask(self, method: str, path: str, body: object = None) -> Any:
        self.connection.request(method, path, json.dumps(body or {}), {"Content-Type": "application/json"})
        answer = json.load(self.connection.getresponse())
        if "errors" in answer:
            raise SystemExit("\n".join(answer["errors"]))
        return answer

    def execute(self, statement: str, row_format: str = "JSON") -> Any:
        """The first page, with the rows of all pages."""
        operation = self.ask("POST", f"{self.path}/statements", {"statement": statement})["operationHandle"]
        path, pages = f"{self.path}/operations/{operation}/result/0?rowFormat={row_format}", []
        while path:
            page = self.ask("GET", path)
            path = page.get("nextResultUri", "")
            if page["resultType"] != "NOT_READY":
                pages.append(page)
            if path and not page.get("results", {}).get("data"):
                time.sleep(0.002)
        self.ask("DELETE", f"{self.path}/operations/{operation}/close")
        pages[0]["results"]["data"] = [row for page in pages for row in page["results"]["data"]]
        return pages[0]
