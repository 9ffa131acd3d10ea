"""Throwaway servers on loopback."""

import asyncio
import glob
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def host(number: int) -> str:
    """One of many loopback addresses, each of which is a host of its own."""
    return f"127.1.{number // 250}.{number % 250 + 1}"


@contextmanager
def running(port: int, *commands: str, user: str | None = None) -> Iterator[None]:
    """Runs the commands in a scratch folder, DIR to them. The last is a server that listens on `port`."""
    with tempfile.TemporaryDirectory() as folder:
        user = user if os.geteuid() == 0 else None
        if user:
            shutil.chown(folder, user)
        *setup, server = (command.replace("DIR", folder).split() for command in commands)
        quiet = subprocess.DEVNULL
        for command in setup:
            subprocess.run(command, check=True, cwd=folder, user=user, stdout=quiet, stderr=quiet)
        process = subprocess.Popen(server, cwd=folder, user=user, stdout=quiet, stderr=quiet)
        try:
            for _ in range(300):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            time.sleep(0.5)
            yield
        finally:
            process.terminate()
            process.wait()


def write_certificates(folder: Path) -> None:
    """A chain like Let's Encrypt's: the site's P-256 key, under an intermediate and a root (ca.pem) that are P-384."""
    site = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for name, curve, options in [
        ("ca", "P-384", ""),
        ("intermediate", "P-384", "-CA ca.pem -CAkey ca.key"),
        ("site", "P-256", f"-CA intermediate.pem -CAkey intermediate.key {site}"),
    ]:
        command = f"openssl req -x509 -sha384 -newkey ec -pkeyopt ec_paramgen_curve:{curve} -nodes -days 2"
        command += f" -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "chain.pem").write_text((folder / "site.pem").read_text() + (folder / "intermediate.pem").read_text())


@contextmanager
def nginx(
    root: Path, scratch: Path, *, tls: bool = False, http2: bool = False, hosts: int = 0, reuse: bool = True
) -> Iterator[str]:
    """Serves `root`, and yields its origin. With `tls`, bodies are gzipped, and `scratch` gets ca.pem.

    Without `reuse`, each request needs a new connection and a full handshake.
    """
    port, extra = free_port(), ""
    if tls:
        write_certificates(scratch)
        extra = f"ssl_certificate {scratch}/chain.pem; ssl_certificate_key {scratch}/site.key; gzip_static on;"
    origin = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
    listen = f"listen 127.0.0.1:{port} {'ssl' if tls else ''} {'http2' if http2 else ''};"
    listen += "".join(f"listen {host(number)}:{port};" for number in range(hosts))
    (scratch / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {scratch}/nginx.pid; events {{ worker_connections 16000; }}
        http {{
            include /etc/nginx/mime.types; access_log off; log_not_found off; sendfile on; tcp_nopush on;
            keepalive_requests {100_000_000 if reuse else 1}; ssl_protocols TLSv1.3;
            ssl_session_tickets {"on" if reuse else "off"};
            server {{
                {listen} root {root}; {extra}
                location = /sitemap.xml {{ sub_filter ORIGIN {origin}; sub_filter_once off; sub_filter_types *; }}
            }}
        }}""")
    with running(port, f"prlimit --nofile=16384 nginx -e stderr -c {scratch}/nginx.conf"):
        yield origin


@contextmanager
def distant(root: Path, latency: float) -> Iterator[str]:
    """Serves `root` after a wait, as a far or busy site does."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                await asyncio.sleep(latency)
                file = root / head.split()[1].decode().lstrip("/")
                status, body = (200, file.read_bytes()) if file.is_file() else (404, b"")
                headers = f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n"
                writer.write(headers.encode() + body)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    port, loop = free_port(), asyncio.new_event_loop()
    server = loop.run_until_complete(asyncio.start_server(answer, "127.0.0.1", port, backlog=1024))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{port}"
    finally:
        loop.call_soon_threadsafe(server.close)


@contextmanager
def seaweed(port: int) -> Iterator[None]:
    """Runs SeaweedFS with the bucket `data`, and points this process's children at it."""
    services = [f"{name}.port{protocol}" for name in ("master", "volume", "filer") for protocol in ("", ".grpc")]
    ports = {service: free_port() for service in [*services, "s3.port.grpc"]}
    endpoint = f"http://127.0.0.1:{port}"
    variables = {"AWS_ACCESS_KEY_ID": "bench", "AWS_SECRET_ACCESS_KEY": "bench", "AWS_ENDPOINT_URL_S3": endpoint}
    identity = {"name": "bench", "credentials": [{"accessKey": "bench", "secretKey": "bench"}], "actions": ["Admin"]}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as config:
        json.dump({"identities": [identity]}, config)
        config.flush()
        server = f"""{os.environ.get("CRAWL_TEST_WEED", "weed")} server -dir=DIR -ip=127.0.0.1 -ip.bind=127.0.0.1
            -master.telemetry=false -master.volumeSizeLimitMB=256 -volume.max=100 -volume.preStopSeconds=0
            -s3 -s3.port={port} -s3.port.iceberg=0 -s3.config={config.name}"""
        server += "".join(f" -{service}={number}" for service, number in ports.items())
        with running(port, server), mock.patch.dict(os.environ, variables):
            bucket = f"http://127.0.0.1:{ports['filer.port']}/buckets/data/"
            urllib.request.urlopen(urllib.request.Request(bucket, method="POST")).close()
            yield


@contextmanager
def store(kind: str) -> Iterator[str]:
    """Yields the URL of an empty database of that kind."""
    port = free_port()
    if kind == "mysql":
        data = "--no-defaults --datadir=DIR/data"
        setup = f"mariadb-install-db {data} --auth-root-authentication-method=normal"
        server = f"mariadbd {data} --socket=DIR/socket --port={port} --bind-address=127.0.0.1"
        with running(port, setup, server, user="mysql"):
            yield f"mysql://root@127.0.0.1:{port}/test"
    elif kind == "postgres":
        programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
        setup = f"{programs}/initdb -D DIR/data -U postgres -A trust -E UTF8 --no-locale"
        with running(port, setup, f"{programs}/postgres -D DIR/data -k DIR -h 127.0.0.1 -p {port}", user="postgres"):
            yield f"postgres://postgres@127.0.0.1:{port}/postgres"
    elif kind == "s3":
        with seaweed(port):
            yield "s3://data/bench"
    elif kind == "redis":
        with running(port, f"redis-server --bind 127.0.0.1 --port {port} --appendonly yes"):
            yield f"redis://127.0.0.1:{port}"
    else:
        yield "sqlite:items.db"
