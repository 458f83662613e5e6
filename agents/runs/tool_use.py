"""Transitions around tools: saved steps, approvals, calls made at most once, and attachments."""

from dataclasses import replace

from agents.plan import TaskState, Verdict
from agents.runs import notices
from agents.runs.run import Attachment, AttachmentState, Run
from agents.tools.tool import Approval, SharedFile


def stepped(run: Run, key: str, doing: str, shared: tuple[SharedFile, ...], *, unsure: bool) -> Run:
    task = run.task(key)
    if unsure:
        run = run.telling(notices.Unsure(task.title, task.calling))
    for file in shared:
        if file.path not in run.shared:
            run = run._replace(shared=(*run.shared, file.path))
            run = run.telling(notices.Shared(file.name, file.path))
    fresh = task._replace(doing=doing, verdict="", grant="", calling="", attempted=False)
    return run.with_tasks(fresh._replace(steps=task.steps + 1))


def not_shared(run: Run, path: str) -> Run:
    """The upload failed, so sharing the same file again must try again."""
    return run._replace(shared=tuple(other for other in run.shared if other != path))


def asked(run: Run, key: str, tool: str, arguments: str, approval: Approval) -> Run:
    """The task's job ends here. Its epoch names the request."""
    task = run.task(key)._replace(state=TaskState.ASKING, grant=approval.grant)
    request = notices.Request(
        task.epoch, task.title, tool, arguments, approval.reason, approval.grant
    )
    return run.with_tasks(task).telling(request)


def decided(run: Run, request: int, verdict: Verdict) -> Run:
    """Changes nothing if the request was decided before, or is void."""
    asking = run.tasks_in(TaskState.ASKING)
    if not (task := next((task for task in asking if task.epoch == request), None)):
        return run
    covered = [task]
    if verdict == "approved" and task.grant:
        run = run._replace(grants=(*run.grants, task.grant))
        covered = [other for other in asking if other.grant == task.grant]
    for other in covered:
        if other is not task:
            run = run.telling(notices.Closed(other.epoch))
    return run.with_tasks(*(t._replace(state=TaskState.WAITING, verdict=verdict) for t in covered))


def voided(old: Run, new: Run) -> Run:
    """Closes the requests of tasks that were stopped or dropped between the two."""
    for task in old.tasks_in(TaskState.ASKING):
        now = new.task(task.key)
        if now.state is not TaskState.ASKING and not now.verdict:
            new = new.telling(notices.Closed(task.epoch))
    return new


def attempting(run: Run, key: str, tool: str) -> Run:
    """Committed before a call that must never be made twice."""
    return run.with_tasks(run.task(key)._replace(calling=tool, attempted=True))


def attached(run: Run, number: int, name: str) -> Run:
    return _with(run, replace(run.attachments[number - 1], state=AttachmentState.STORED, name=name))


def not_attached(run: Run, number: int, cause: str) -> Run:
    attachment = replace(run.attachments[number - 1], state=AttachmentState.FAILED)
    return _with(run, attachment).telling(notices.NotAttached(attachment.name, cause))


def _with(run: Run, changed: Attachment) -> Run:
    kept = (changed if old.number == changed.number else old for old in run.attachments)
    return run._replace(attachments=tuple(kept))
