"""Save the generated submissions as entrants would send them, with names in and on the files."""

import csv
from pathlib import Path
from xml.sax.saxutils import escape

import docx
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph, SimpleDocTemplate

Path("entries").mkdir(exist_ok=True)
with Path("manuscripts/submissions.csv").open(encoding="utf-8") as file:
    submissions = list(csv.DictReader(file))

with Path("entries.csv").open("w", encoding="utf-8", newline="") as file:
    table = csv.writer(file)
    table.writerow(["Entrant", "Email", "Title", "File"])
    for number, row in enumerate(submissions):
        text = Path("manuscripts", row["path"]).read_text(encoding="utf-8")
        paragraphs = [f"By {row['author']}", *text.split("\n\n")]
        path = f"entries/{row['author']}.{'docx' if number % 2 else 'pdf'}"
        if path.endswith(".docx"):
            document = docx.Document()
            for paragraph in paragraphs:
                document.add_paragraph(paragraph)
            document.save(path)
        else:
            style = ParagraphStyle("body", spaceAfter=8)
            SimpleDocTemplate(path).build([Paragraph(escape(paragraph), style) for paragraph in paragraphs])
        table.writerow([row["author"], f"{row['id']}@example.org", row["title"], path])
