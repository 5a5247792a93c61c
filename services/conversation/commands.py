"""Chat commands that concern an agent. None waits for its turn, bar `/reset`."""

from schemas.events.turns import AgentCommanded, ChatOpened, TurnRequested
from services.conversation import endings, orders
from services.conversation.scene import DECIDER, Scene
from services.views.dialogues import OTHER_CHATS, Chat, numbered

_CHATS_SHOWN = 30


def run(scene: Scene, command: AgentCommanded) -> None:
    match command.command:
        case "stop":
            _stop(scene)
        case "status":
            scene.answer(_status(scene))
        case "chats":
            scene.answer(_chats(scene))
        case "retry":
            _retry(scene)
        case "reset":
            orders.requested(
                scene, TurnRequested(dialogue=scene.name, occasion="reset", setting=command.setting)
            )
        case _ if scene.dialogue.turn:
            scene.answer(f"{scene.label} is busy. Wait for its answer, or /stop it first.")
        case "new":
            _open(scene, scene.dialogue.chats + 1, " ".join(command.argument.split())[:60])
        case "resume":
            _resume(scene, command.argument.strip().lower())


def _stop(scene: Scene) -> None:
    if scene.dialogue.turn is None:
        scene.answer("Nothing is under way here.")
        return
    waiting = scene.dialogue.waiting
    scene.answer("Stopped." + (f" {waiting} more waited, and will be read next." if waiting else ""))
    endings.end(scene, "stopped")


def _status(scene: Scene) -> str:
    dialogue, turn = scene.dialogue, scene.dialogue.turn
    if turn is None:
        doing = "is idle"
    elif turn.delegates:
        doing = f"waits for {', '.join(turn.delegates)}"
    elif turn.approvals:
        doing = f"waits for an answer to {', '.join(turn.approvals)}"
    else:
        doing = f"is {'waiting for its model' if turn.asked else 'using its tools'}, at step {turn.steps}"
    queue = f", with {dialogue.waiting} more to read" if dialogue.waiting else ""
    context = f"{dialogue.chat.tokens:,} of {scene.profile.context_tokens:,} tokens"
    return f"{scene.label} {doing}{queue}.\nChat {dialogue.chat.number}, {context}, on {scene.profile.model}."


def _retry(scene: Scene) -> None:
    failed = scene.dialogue.failed
    # A retry acts with the rights of whoever first asked, so only they may call for it.
    if failed is None or failed.order.person != scene.event.person or failed.order.request.report_to:
        scene.answer("You have no failed turn here to try again.")
        return
    scene.answer("Trying again.")
    orders.retry(scene, failed.number)


def _chats(scene: Scene) -> str:
    current, count = scene.dialogue.chat, scene.dialogue.chats
    numbers = sorted({1, current.number, *range(max(1, count - _CHATS_SHOWN + 1), count + 1)})
    scene.state.need(*((OTHER_CHATS, numbered(scene.name, number)) for number in numbers))
    lines = [f"Your chats with {scene.label}. Go to one with /resume NUMBER, or open another with /new:"]
    for number in numbers:
        is_current = number == current.number
        chat = current if is_current else scene.state.get(OTHER_CHATS, numbered(scene.name, number)) or Chat()
        marks = " (main)" * (number == 1) + " (current)" * is_current
        lines.append(f"{number}. {chat.title or 'Empty'}{marks}")
    return "\n".join(lines)


def _resume(scene: Scene, which: str) -> None:
    number = 1 if which == "main" else int(which) if which.isdecimal() and len(which) < 9 else 0
    if 1 <= number <= scene.dialogue.chats:
        _open(scene, number, "")
    else:
        scene.answer(_chats(scene))


def _open(scene: Scene, number: int, title: str) -> None:
    is_new = number > scene.dialogue.chats
    if number != scene.dialogue.chat.number:
        scene.outputs.append(
            scene.event.then(ChatOpened(dialogue=scene.name, chat=number, title=title), DECIDER)
        )
    back = " To go back: /resume main" if number > 1 else ""
    scene.answer(f"{'This is a new chat, number' if is_new else 'Back in chat'} {number}.{back}")
