"""Removing what a run's agents have left: on other hosts, and in this machine's container engines."""

import asyncio
import platform
from collections.abc import Mapping
from pathlib import Path

from runner.engine.running.signals import Interrupts
from runner.process.reaper import Reaper
from runner.results.failures import Failure
from runner.results.folder import RunFolder
from runner.results.history import Event, where
from runner.results.journal import Journal
from runner.results.secrets import Secrets
from runner.services.places.hosts import Hosts
from runner.services.places.roots import is_root_of
from runner.services.places.ssh import Destination


def warn_of_remains(journal: Journal) -> None:
    """As a run ends. Each warning is withdrawn once its folder is known to be gone."""
    for root, opened in list(journal.history.unclean.items()):
        journal.write("warning", text=journal.folder.remains(opened), root=root)


def sweep(folder: RunFolder, env: Mapping[str, str], secrets: Secrets, interrupts: Interrupts) -> list[str]:
    """All hosts at once. It gives a sentence for each that is still not known to be clean."""
    journal, problems = Journal.reopen(folder, secrets), dict[str, str]()

    async def one(opened: Event, hosts: Hosts) -> None:
        try:
            await _remove(opened, hosts, journal)
        except (Failure, OSError) as error:
            problems[opened["root"]] = str(error)
        else:
            journal.write("host_cleaned", root=opened["root"])

    async def each() -> None:
        async with Reaper() as reaper, Hosts(reaper, env, journal.write, journal.history.results.id) as hosts:
            loop = asyncio.get_running_loop()
            work = [asyncio.ensure_future(one(opened, hosts)) for opened in list(journal.history.unclean.values())]
            together = asyncio.gather(*work)
            interrupts.kill, interrupts.on_first = reaper.end_now, lambda: loop.call_soon_threadsafe(together.cancel)
            try:
                await together
            except asyncio.CancelledError:
                problems.update(dict.fromkeys(journal.history.unclean.keys() - problems, "it was interrupted"))

    try:
        asyncio.run(each())
    finally:
        interrupts.on_first = lambda: None
        journal.close()
    return [
        f"{where(opened)} was not cleaned up: {problems.get(root, 'the host was lost meanwhile')}"
        for root, opened in journal.history.unclean.items()
    ]


async def _remove(opened: Event, hosts: Hosts, journal: Journal) -> None:
    destination, results = Destination(**opened["destination"]), journal.history.results
    if not is_root_of(Path(opened["root"]), destination.to, results.id):
        raise Failure("its name is not one that this run gave, or a secret in it was masked, so it is left alone")
    if not destination.to and opened["machine"] != journal.secrets.mask(platform.node()):
        raise Failure(f"the run was on {opened['machine']}, so clean up there")
    await hosts.get(destination).request("sweep", root=opened["root"], used=opened["engines"])
