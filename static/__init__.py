"""Browser code, styles and vendored libraries."""

import mimetypes
from pathlib import Path

STATIC = Path(__file__).parent

# Python takes these from the Windows registry, which may say text/plain. Browsers then refuse the modules.
for _type, _suffix in (("text/javascript", ".js"), ("text/css", ".css"), ("image/svg+xml", ".svg")):
    mimetypes.add_type(_type, _suffix)
