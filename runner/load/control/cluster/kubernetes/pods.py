"""Kubernetes' own words for why a pod is not working."""

from dataclasses import dataclass

from runner.load.control.cluster.kubernetes.manifest import Manifest

# Other reasons to wait, such as ImagePullBackOff and Unschedulable, can pass by themselves.
HOPELESS = ("InvalidImageName", "ErrImageNeverPull")


@dataclass(frozen=True)
class Pod:
    name: str
    phase: str
    reason: str
    message: str

    @staticmethod
    def read(pod: Manifest) -> "Pod":
        status = pod.get("status", {})
        states = [state for each in status.get("containerStatuses", ()) for state in each.get("state", {}).values()]
        conditions = [
            condition
            for condition in status.get("conditions", ())
            if (condition["type"], condition["status"]) in (("DisruptionTarget", "True"), ("PodScheduled", "False"))
        ]
        # An eviction also kills the container, so the pod's reason comes before the container's.
        cause: Manifest = next((each for each in (status, *conditions, *states) if each.get("reason")), {})
        reason = cause.get("reason", "")
        if "exitCode" in cause:
            reason += f", exit code {cause['exitCode']}"
        phase = status.get("phase", "Pending")
        if pod["metadata"].get("deletionTimestamp") and phase in ("Pending", "Running"):
            phase = "Terminating"
        return Pod(pod["metadata"]["name"], phase, reason, cause.get("message", "").strip())

    @property
    def ended(self) -> bool:
        return self.phase in ("Failed", "Succeeded", "Terminating")

    @property
    def hopeless(self) -> bool:
        return self.ended or self.reason in HOPELESS

    def __str__(self) -> str:
        """One line. The message of a container that failed is the end of its log."""
        detail = ": ".join(filter(None, (self.reason, self.message.rpartition("\n")[2])))
        return f"the pod {self.name} is {self.phase}" + (f" ({detail})" if detail else "")
