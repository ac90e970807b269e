"""Upload an export to the Hugging Face Hub."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import HfApi, metadata_load
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from demosmith.corpus.files import listing
from demosmith.corpus.reading import read_json, reading
from demosmith.corpus.remote.store import explain_error
from demosmith.errors import RemoteError, UsageError
from demosmith.exporting.publishing.card import CARD_FILE, is_gated
from demosmith.exporting.result import RECORD_FILE

# The Hub puts this into every new repository.
_BORN_WITH = {".gitattributes"}


@dataclass(frozen=True)
class Upload:
    """The dataset `repo` must be new, or hold only a part of the same export. It is private unless `public`."""

    repo: str
    public: bool

    def check(self, sizes: Mapping[str, int]) -> None:
        """Refuse before the export, which may take hours. Files of these names and `sizes` may be there already."""
        try:
            validate_repo_id(self.repo)
        except HFValidationError:
            raise UsageError(f"--push is {self.repo}, which is no id on the Hub.\nGive OWNER/NAME.") from None
        try:
            HfApi().whoami()
        except Exception as error:  # the Hub's client lets through the errors of whichever HTTP library it uses
            raise RemoteError(
                f"the Hub cannot be reached, or knows no login of yours ({type(error).__name__}).\n"
                "Log in with `hf auth login`, with a token that may write."
            ) from None
        try:
            found = HfApi().dataset_info(self.repo, files_metadata=True)
        except RepositoryNotFoundError:
            return
        except Exception as error:
            raise explain_error(f"hf://datasets/{self.repo}", error) from None
        if {file.rfilename for file in found.siblings or () if sizes.get(file.rfilename, -1) != file.size} - _BORN_WITH:
            raise UsageError(f"{self.repo} already has files on the Hub, and none is replaced.\nChoose another name.")
        if not (found.private or self.public):
            raise UsageError(f"{self.repo} exists and is public.\nAdd --public, or choose another name.")

    def send(self, folder: Path) -> str:
        """Return the dataset's address. lerobot loads the tag that is named after the format's version."""
        if not (folder / RECORD_FILE).is_file():
            raise UsageError(f"{folder} is no export, and may hold private files.\nUse `demosmith export --push`.")
        with reading(folder / "meta/info.json"):
            version = read_json(folder / "meta/info.json")["codebase_version"]
        self.check({name: size for name, (size, _) in listing(folder).items()})
        api = HfApi()
        repo = self.repo
        try:
            address = api.create_repo(repo, repo_type="dataset", private=not self.public, exist_ok=True)
            repo = address.repo_id
            # The card only words a gate. It is a setting that closes it.
            if is_gated(metadata_load(folder / CARD_FILE) or {}):
                api.update_repo_settings(repo, repo_type="dataset", gated="manual")
            api.upload_folder(repo_id=repo, repo_type="dataset", folder_path=folder, commit_message="Export")
            api.create_tag(repo, repo_type="dataset", tag=version, exist_ok=True)
        except Exception as error:
            again = shlex.join(["demosmith", "push", str(folder), repo])
            cause = str(explain_error(f"hf://datasets/{repo}", error)).partition("\n")[0]
            raise RemoteError(
                f"the export is complete in {folder}, but its upload failed: {cause}\n"
                f"Check that your token may write there. Then: {again}{' --public' * self.public}"
            ) from None
        return str(address)
