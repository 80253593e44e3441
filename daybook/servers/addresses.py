"""Where Temporal, its Web UI and the board's batch pages are."""

from typing import Any
from urllib.parse import quote

from daybook.common.settings import Settings
from daybook.errors import ConfigError


def temporal_config(settings: Settings) -> dict[str, Any]:
    from temporalio.envconfig import ClientConfig  # it brings the whole SDK, which `daybook show` can do without

    try:
        return {"namespace": "default", **ClientConfig.load_client_connect_config(override_env_vars=settings.temporal)}
    except OSError as error:
        raise ConfigError(f"A file that a TEMPORAL_TLS_ variable names cannot be read: {error.strerror}") from None
    except RuntimeError:
        raise ConfigError("The TEMPORAL_ variables conflict, or their profile cannot be loaded. Check them") from None


def run_url(settings: Settings, workflow_id: str, run_id: str | None = None) -> str | None:
    """A workflow's page in the Web UI, where DAYBOOK_TEMPORAL_UI or Temporal Cloud's address says where that is."""
    cloud = settings.temporal.get("TEMPORAL_ADDRESS", "").partition(":")[0].endswith((".tmprl.cloud", ".temporal.io"))
    if not (ui := settings.temporal_ui or ("https://cloud.temporal.io" if cloud else None)):
        return None
    namespace = settings.temporal.get("TEMPORAL_NAMESPACE") or temporal_config(settings)["namespace"]
    page = f"{ui.rstrip('/')}/namespaces/{quote(namespace)}/workflows/{quote(workflow_id, safe='')}"
    return f"{page}/{run_id}/history" if run_id else page


def batch_path(key: str) -> str:
    return f"/batches/{quote(key, safe=':')}"


def report_url(settings: Settings, key: str) -> str | None:
    """On the board. The key may also name a week or a month."""
    return f"{settings.board_url.rstrip('/')}{batch_path(key)}/report" if settings.board_url else None
