"""Finding a model's files: in a folder, in the Hugging Face cache, or by downloading them."""

import errno
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from huggingface_hub import constants, errors, hf_hub_download, snapshot_download
from tqdm import tqdm  # type: ignore[import-untyped]

from agents.model.local.prompt import LocalModelError

SETTINGS = ["*config.json", "tokenizer.json", "chat_template.jinja", "model*.index.json"]
WEIGHTS = ["model*.safetensors"]
NO_ROOM = "Free some space, or set HF_HOME to a folder on another disk."


def locate(model_id: str, terminal: TextIO) -> Path:
    folder = Path(model_id).expanduser()
    if folder.is_dir():
        return folder
    try:
        with suppress(errors.LocalEntryNotFoundError):
            cached = _snapshot(model_id, SETTINGS + WEIGHTS, local_files_only=True)
            if any(Path(cached).glob(WEIGHTS[0])):
                return Path(cached)
        return _download(model_id, terminal)
    except LocalModelError:
        raise
    except Exception as error:
        raise LocalModelError(_explain(model_id, error)) from error


def _snapshot(model_id: str, patterns: list[str], **options: Any) -> Any:
    return snapshot_download(model_id, allow_patterns=patterns, ignore_patterns="*/*", **options)


def _download(model_id: str, terminal: TextIO) -> Path:
    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            pace = 0.2 if terminal.isatty() else 10
            ours = {"file": terminal, "disable": False, "desc": f"Downloading {model_id}"}
            super().__init__(**options | ours, mininterval=pace, dynamic_ncols=True)

    folder = Path(_snapshot(model_id, SETTINGS))
    missing = [file for file in _snapshot(model_id, WEIGHTS, dry_run=True) if file.will_download]
    size = sum(file.file_size for file in missing)
    if size and size > shutil.disk_usage(constants.HF_HUB_CACHE).free:
        raise LocalModelError(
            f"{model_id} needs {size / 1e9:.1f} GB in {constants.HF_HUB_CACHE}. {NO_ROOM}"
        )
    for file in missing:
        hf_hub_download(model_id, file.filename, revision=file.commit_hash, tqdm_class=Bar)
    return folder


def _explain(model_id: str, error: Exception) -> str:
    match error:
        case errors.GatedRepoError():
            return f"{model_id} is gated. Accept its licence on Hugging Face and set HF_TOKEN."
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return (
                f"{model_id!r} is neither a folder nor a model on Hugging Face. "
                "Check the name, which has the form owner/model."
            )
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return f"The disk that holds {constants.HF_HUB_CACHE} is full. {NO_ROOM}"
        case OSError(errno=errno.EACCES | errno.EROFS | errno.ENOTDIR):
            return f"Cannot write to {constants.HF_HUB_CACHE}. Set HF_HOME to a writable folder."
    cause = error.__cause__ or error
    if isinstance(cause, errors.HfHubHTTPError):
        return (
            f"Hugging Face answered {cause.response.status_code} for {model_id}. "
            "Check the name, or try again later."
        )
    return (
        f"Could not download {model_id} from Hugging Face ({type(cause).__name__}). "
        "Check the network connection and try again."
    )
