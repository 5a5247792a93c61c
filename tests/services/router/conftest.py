from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from schemas.settings import Settings
from services.encoding.encoder import Encoder
from services.encoding.model_files import encoder_folder
from services.router import embedding


@pytest.fixture(scope="session")
def embedder():
    encoder = Encoder(encoder_folder(Settings().encoder))
    encode = cache(encoder)
    return replace(embedding.local(encoder), encode=lambda texts: np.stack([encode(text) for text in texts]))


@pytest.fixture
async def nina(fleet):
    return await fleet.as_person("nina")
