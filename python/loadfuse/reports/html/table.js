// Sorting and filtering. A table's last body holds its rows, so the whole test's row stays on top.

const collator = new Intl.Collator("en", { numeric: true });

function sortTable(table, column, descending) {
  const heads = [...table.tHead.rows[0].cells];
  const body = [...table.tBodies].at(-1);
  const isText = heads[column].classList.contains("text");
  const sign = descending ? -1 : 1;
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[column].textContent;
    return { row, text, number: Number.parseFloat(text.replaceAll(",", "")) };
  });
  // Cells with no figure go last either way.
  const byNumber = (one, other) =>
    Number.isNaN(one.number) - Number.isNaN(other.number) || sign * (one.number - other.number) || 0;
  keyed.sort(isText ? (one, other) => sign * collator.compare(one.text, other.text) : byNumber);
  body.replaceChildren(...keyed.map(({ row }) => row));
  heads.forEach(
    (head, index) => (head.ariaSort = index !== column ? null : descending ? "descending" : "ascending"),
  );
}

function makeSortable(table) {
  const name = `sort-${table.closest("section").id}`;
  [...table.tHead.rows[0].cells].forEach((head, column) => {
    head.replaceChildren(element("button", {}, head.textContent));
    head.onclick = () => {
      const descending = head.ariaSort ? head.ariaSort === "ascending" : !head.classList.contains("text");
      select({ [name]: `${column}${descending ? "d" : ""}` });
      sortTable(table, column, descending);
      filterLabels();
    };
    if (selectedNumber(name) === column) sortTable(table, column, selection.get(name).endsWith("d"));
  });
}

function filterLabels() {
  const wanted = byId("filter").value.toLowerCase();
  let matches = 0;
  for (const row of document.querySelectorAll("#labels tbody + tbody tr")) {
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(wanted) || ++matches > data.rowsShown;
  }
}

function startTables() {
  document.querySelectorAll("table.sortable").forEach(makeSortable);
  byId("filter").value = selection.get("filter") ?? "";
  byId("filter").oninput = (event) => {
    select({ filter: event.target.value || null });
    filterLabels();
  };
  filterLabels();
}
