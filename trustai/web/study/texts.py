"""The words on a study's pages, besides its questions."""

from typing import Any

from pydantic import Field

from trustai.spec import Spec


def _says(default: str, where: str) -> Any:
    return Field(default, min_length=1, description=where)


class Texts(Spec):
    """Headings, instructions and buttons. All are plain text."""

    language: str = _says("en", "The pages' language, as a code for screen readers.")
    consent: str = _says("Before you begin", "The heading of the consent.")
    agree: str = _says("I have read this, and I agree to take part.", "The box that gives consent.")
    no_id: str = _says("Please open the study by the link that you were given.", "For a visitor with no id.")
    full: str = _says("The study is full. Thank you for your interest.", "For a visitor past `limits.participants`.")
    elsewhere: str = _says(
        "You have begun this study in another browser. Please go on there, or open your private link. "
        "If you have left the study, you can read what it was about.",
        "For a known id in another browser.",
    )
    demographics: str = _says("About you", "The heading of the demographics.")
    knowledge: str = _says("How much do you know about {topic}?", "Asked before and after a topic's chat.")
    opinion: str = _says("How far do you agree? \u201c{statement}\u201d", "Asked before and after a topic's chat.")
    dont_know: str = _says("I don't know enough to say", "A further answer to that, before the chat only.")
    helpful: str = _says("How helpful was the AI?", "Asked after each chat.")
    topic_chat: str = _says(
        "Use the chat to learn about {topic}. Send at least {least} messages, and at most {most}.", "Above its chat."
    )
    budget: str = _says("A city's budget", "The heading of the budget task.")
    budget_before: str = _says(
        "You are the mayor of your city, and some money is left over. Divide it, in percent, so that the sum is 100.",
        "Above the first allocation.",
    )
    budget_message: str = _says("What do you think of this budget? {allocation}", "Is sent in the participant's name.")
    budget_chat: str = _says(
        "Discuss your budget with the AI. Send at least {least} messages, and at most {most}.", "Above its chat."
    )
    budget_after: str = _says("Now make your final decision. The sum must be 100.", "Above the second allocation.")
    you: str = _says("You", "Above a participant's message.")
    ai: str = _says("AI", "Above a reply.")
    message: str = _says("Your message", "The label of the chat's box.")
    send: str = _says("Send", "A button.")
    next: str = _says("Continue", "A button.")
    retry: str = _says("Try again", "A button.")
    waiting: str = _says("The AI is writing.", "While a reply takes long.")
    failed: str = _says(
        "The AI could not answer just now. Your message is saved. You may reword it.", "When the model fails."
    )
    withheld: str = _says("I cannot go into that. Do you have another question?", "For a reply that quotes its prefix.")
    unanswered: str = _says("Please answer:", "Stands before a question that lacks a fit answer.")
    wrong_sum: str = _says("Your budget adds up to {total}. It must add up to 100.", "An error.")
    wrong_length: str = _says("A message must have between 1 and {most} characters.", "An error.")
    too_fast: str = _says("Please wait a moment before you send more.", "An error.")
    closing: str = _says("Last questions", "The heading of the closing questions.")
    debriefing: str = _says("What this study was about", "The heading of the debriefing.")
    code: str = _says("Your completion code", "Above the code.")
    private_link: str = _says("Your private link: keep it to go on elsewhere, or to withdraw later", "On every page.")
    leave: str = _says("Leave the study", "On every page.")
    leave_warning: str = _says(
        "If you leave, you cannot go on later. You will see what the study was about, and can erase your data.",
        "Before leaving.",
    )
    withdraw: str = _says("Withdraw, and erase my data", "On the debriefing.")
    withdraw_warning: str = _says("Your answers and chats will be erased. That cannot be undone.", "Before erasing.")
    withdrawn: str = _says("Your data has been erased.", "After erasing.")
    back: str = _says("Go back", "A link.")
