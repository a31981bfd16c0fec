"""Markdown tables, printed one row at a time so that a long run shows its progress."""


def print_row(*cells: object) -> None:
    texts = (str(cell).replace("|", "/").replace("\n", " ") for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def print_header(title: str, *headings: str) -> None:
    print(f"\n## {title}\n")
    print_row(*headings)
    print_row(*["---"] * len(headings))


def format_goal_status(is_met: bool) -> str:
    return "met" if is_met else "**missed**"
