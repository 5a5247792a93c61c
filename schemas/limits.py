"""Limits of size, in one place. docs/limits.md states them for users."""

TEXT_CHARS = 32_000
TITLE_CHARS = 200
ID_CHARS = 256
REQUEST_BYTES = 1024 * 1024
PAGE_SIZE = 500
HOPS = 5
MEMORIES = 50
"""For each person, room and profile."""
MEMORY_CHARS = 500
GROUP_SIZES = range(2, 7)
GROUP_ROUNDS = 3
GROUP_RESPONSES = 10
DELEGATION_DEPTH = 3
SILENCE_MS = 10 * 60_000
"""How long an agent waits for a delegate, and a group for a member."""
JOBS = 100
"""For each person but the operator."""
CALLS_AT_ONCE = 32
RESULT_CHARS = 60_000
PROFILE_FILE_BYTES = 256 * 1024
CHARTER_BYTES = 1024 * 1024
CHARTER_VALUES = 100_000
CHARTER_DEPTH = 20
THREAD_MESSAGES = 50
THREAD_MESSAGE_CHARS = 4000
THREAD_CHARS = 24_000
FILES = 5
FILE_BYTES = 20 * 1024 * 1024
FILE_CHARS = 60_000
SENT_FILE_CHARS = 200_000
IMAGES = 8
"""The newest in a history, which are the ones that a model is shown."""
VOICE_MINUTES = 10
TRANSCRIPTION_S = 600
PAIRINGS = 20
PAIRING_MS = 3_600_000
DM_CHARS = 4000
DMS_AN_HOUR = 30
