"""Save the generated paintings' tables as a collection system would: a workbook, and a European CSV."""

import csv
from pathlib import Path

import openpyxl


def rows(name):
    with Path("paintings", name).open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            yield row | {"path": "paintings\\" + row["path"].replace("/", "\\")}


book = openpyxl.Workbook()
book.active.append(["Objects: paintings"])
book.active.append([])
book.active.append(["Object Number", "Title(s)", "Artist/Maker", "Style/Period", "Primary Image"])
for row in rows("collection.csv"):
    book.active.append([row[column] for column in ("id", "title", "artist", "style", "path")])
book.save("objects.xlsx")

with Path("offers.csv").open("w", encoding="cp1252", newline="") as file:
    table = csv.writer(file, delimiter=";")
    table.writerow(["Object Number", "Title(s)", "Artist/Maker", "Primary Image", "Asking Price", "Source"])
    for number, row in enumerate(rows("offers.csv")):
        price = f"{int(row['price']):,},00 €".replace(",", ".", 1)
        source = "Dealer" if number % 4 else "A trustee"
        table.writerow([row["id"], row["title"], row["artist"], row["path"], price, source])
