"""A service that does on request what a member of a cluster does: `node.py HOST PORT`. Replies are JSON.

/send?to=ADDR,ADDR&tag=T&count=N sends datagrams, and /take gives those that came. /dial?to=ADDR opens a connection
and keeps it, and /ask?to=ADDR&within=S says whether a request on that connection is answered in time.
"""

import http.client
import json
import select
import socket
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

address = sys.argv[1], int(sys.argv[2])
datagrams = socket.socket(type=socket.SOCK_DGRAM)
datagrams.bind(address)
connections = {}


def send(to, tag, count=1):
    for host, port in [each.split(":") for each in to.split(",")] * int(count):
        datagrams.sendto(tag.encode(), (host, int(port)))


def take():
    tags = []
    while select.select([datagrams], [], [], 0.02)[0]:
        tags.append(datagrams.recv(100).decode())
    return "".join(sorted(tags))


def dial(to):
    connection = http.client.HTTPConnection(to, timeout=30)
    connection.request("GET", "/")
    connection.getresponse().read()
    connections[to] = connection.sock, connection


def ask(to, within):
    sock = connections[to][0]
    sock.settimeout(float(within))
    sock.sendall(b"GET / HTTP/1.1\r\n\r\n")
    try:
        return bool(sock.recv(4096))
    except TimeoutError:
        return False


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = 4096  # a reply is one packet

    def do_GET(self):
        url = urlsplit(self.path)
        action = {"/send": send, "/": dict, "/take": take, "/dial": dial, "/ask": ask}[url.path]
        body = json.dumps(action(**dict(parse_qsl(url.query)))).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer(address, Handler).serve_forever()
