"""Whether this machine can give instances their own networks. Only trying tells, so a process does, as this program."""

import subprocess
import sys

from runner.process import namespaces
from runner.process.command import module_argv
from runner.results.failures import Failure
from runner.services.network import rules, tools
from runner.services.network.bridge import Bridge, Node

_ALLOW = (
    "run as root, or allow them with sysctl (user.max_user_namespaces and user.max_net_namespaces above 0, "
    "kernel.apparmor_restrict_unprivileged_userns=0 on Ubuntu), or start the container with --privileged"
)


def lacking() -> list[str]:
    """What is missing, each as the end of a sentence that begins "it needs"."""
    if absent := [program for program in tools.PACKAGES if not tools.find(program)]:
        return [f"the command {program}: apt-get install {tools.PACKAGES[program]}" for program in absent]
    argv = module_argv("runner.services.network.trial")
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, start_new_session=True)
    if done.returncode == 0:
        return []
    return [done.stderr.strip().rpartition("\n")[2] or f"a trial to pass, which ended with code {done.returncode}"]


def _try() -> None:
    try:
        bridge = Bridge(namespaces.leave_machine_network()[-1])
        bridge.build()
        bridge.attach(node := Node(1))
        bridge.impose(rules.script("trial", rules.Partition(("node",), loss=0.5), {"node": node.link}))
    except OSError as error:
        sys.exit(f"network and user namespaces, which are refused here ({error.strerror}): {_ALLOW}")
    except Failure as failure:
        sys.exit(f"a kernel with veth, bridge, policy routing and nftables for bridges: {failure}")


if __name__ == "__main__":
    _try()
