"""`counter.py PORT`: POST adds to a counter, /metrics shows it, and /status/N answers with that status."""

import json
import sys
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer

counts = Counter()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        counts.update(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.reply(200, json.dumps(counts))

    def do_GET(self):
        if self.path.startswith("/status/"):
            self.reply(int(self.path[8:]), "not json")
        else:
            self.reply(200, "# TYPE hits counter\n" + "".join(f'hits{{op="{op}"}} {n}\n' for op, n in counts.items()))

    def reply(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
