"use strict";

function sortByColumn(header) {
  const body = header.closest("table").tBodies[0];
  const isText = header.classList.contains("t");
  const previousOrder = header.getAttribute("aria-sort");
  const isAscending = previousOrder ? previousOrder === "descending" : isText;
  const sortEntries = [...body.rows].map((row) => {
    const cell = row.cells[header.cellIndex];
    return { row, text: cell.textContent, number: parseFloat(cell.dataset.value ?? cell.textContent.replace("[", "")) };
  });
  const sign = isAscending ? 1 : -1;
  sortEntries.sort((a, b) =>
    isText
      ? sign * a.text.localeCompare(b.text, undefined, { numeric: true })
      : isNaN(a.number) - isNaN(b.number) || sign * (a.number - b.number) || 0,
  );
  body.append(...sortEntries.map(({ row }) => row));
  for (const sibling of header.parentNode.cells) sibling.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", isAscending ? "ascending" : "descending");
}

for (const header of document.querySelectorAll("table:has(tbody tr + tr) th")) {
  header.tabIndex = 0;
  header.title = "Sort by this column";
  header.onclick = () => sortByColumn(header);
  header.onkeydown = (event) => event.key === "Enter" && sortByColumn(header);
}

// A printed page is not interactive, so this expands every <details> and scales wide tables to the page width.
addEventListener("beforeprint", () => {
  const PAGE_WIDTH_PX = 660;
  const collapsed = document.querySelectorAll("details:not([open])");
  collapsed.forEach((details) => (details.open = true));
  const tables = [...document.querySelectorAll("table")];
  tables.forEach((table) => (table.style.width = "min-content"));
  const widths = tables.map((table) => table.offsetWidth);
  tables.forEach((table, index) => (table.style = `--fit: ${Math.min(1, PAGE_WIDTH_PX / widths[index])}`));
  addEventListener("afterprint", () => collapsed.forEach((details) => (details.open = false)), { once: true });
});
