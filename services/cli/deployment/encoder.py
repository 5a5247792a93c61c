"""Copies the router's encoder into a folder. The image's build runs it."""

import shutil
import sys
from pathlib import Path

from services.cli.site import Site
from services.encoding.model_files import encoder_folder

if __name__ == "__main__":
    shutil.copytree(encoder_folder(Site.load().settings.encoder), Path(sys.argv[1]))
