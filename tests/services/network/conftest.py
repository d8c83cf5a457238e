import shutil
from pathlib import Path

import pytest

from tests.support import need_own_networks

# `cross` has each node send its letter to all, itself too. `heard.value` then has the letters that each one got.
NODES = """
    services:
      node:
        replicas: 3
        network: own
        ports: [main]
        command: ${{ run.python }} node.py ${{ self.host }} ${{ self.ports.main }}
        ready: {http: "http://${{ self.addr.main }}/"}
    routines:
      cross:
        - scrape:
            of: node
            http:
              url: http://${{ self.addr.main }}/send
              query: {to: "${{ services.node | pluck(it.addr.main) | join(',') }}", tag: "${{ 'abc'[self.index - 1] }}"}
        - id: heard
          scrape: {of: node, http: "http://${{ self.addr.main }}/take", parse: json}
"""


@pytest.fixture(autouse=True)
def nodes(cli):
    need_own_networks()
    shutil.copy(Path(__file__).with_name("node.py"), cli.folder)
    cli.write("nodes.yaml", NODES)
