"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const findings = data.findings.map(([column, status, runs], number) => ({
  column, status, runs, number, element: byId("f" + number),
}));
const PAGE = 100;
let limit = PAGE;

// Text goes in only as text, never as markup.
function make(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

function eachNode(finding, visit) {
  for (const [first, last] of finding.runs) for (let node = first; node <= last; node++) visit(node);
}

// For each node, the worst finding in each column.
const cells = data.nodes.map(() => new Map());
for (const finding of findings) {
  eachNode(finding, (node) => {
    const old = cells[node].get(finding.column);
    if (!old || finding.status < old.status) cells[node].set(finding.column, finding);
  });
}
const PASS = data.statuses.indexOf("pass");
const SKIP = data.statuses.indexOf("skip");
const worst = cells.map((own) => Math.min(...[...own.values()].map((one) => (one.status === SKIP ? PASS : one.status)), PASS));
const signatures = cells.map((own) => [...own.values()].map((one) => one.number).join());

function title(nodes) {
  const names = nodes.slice(0, 3).map((node) => data.nodes[node]).join(", ");
  return nodes.length > 3 ? `${names} and ${(nodes.length - 3).toLocaleString("en")} more` : names;
}

function drawMap(chosen, visible) {
  const rows = new Map();
  for (const node of chosen) {
    if (!rows.has(signatures[node])) rows.set(signatures[node], []);
    rows.get(signatures[node]).push(node);
  }
  const all = [...rows.values()]
    .filter(([node]) => [...cells[node].values()].some((one) => visible.has(one)))
    .sort((a, b) => worst[a[0]] - worst[b[0]] || a[0] - b[0]);
  const shown = all.slice(0, limit);
  const used = shown.flatMap(([node]) => [...cells[node].values()].filter((one) => visible.has(one)));
  const columns = [...new Set(used.map((one) => one.column))].sort();
  const table = byId("map");
  table.replaceChildren();
  const head = make(make(table, "thead"), "tr");
  make(head, "th");
  for (const column of columns) make(make(head, "th"), "span", column).title = column;
  const body = make(table, "tbody");
  for (const nodes of shown) {
    const row = make(body, "tr");
    make(row, "th", title(nodes)).scope = "row";
    for (const column of columns) {
      const finding = cells[nodes[0]].get(column);
      const status = visible.has(finding) ? data.statuses[finding.status] : "";
      const cell = make(row, "td", "", status);
      if (status) Object.assign(make(cell, "a", data.symbols[status]), { href: "#f" + finding.number, title: `${column}: ${status}` });
    }
  }
  Object.assign(byId("more"), { hidden: all.length <= limit, textContent: `Show more of the ${all.length} rows` });
}

function drawFleet() {
  data.nodes.forEach((name, node) => {
    const status = data.statuses[worst[node]];
    make(byId("fleet"), "i", status === "pass" ? "" : data.symbols[status], status).title = name;
  });
}

function filter() {
  const name = byId("node").value.trim().toLowerCase();
  const text = byId("text").value.trim().toLowerCase();
  const statuses = new Set([...document.querySelectorAll("#filters :checked")].map((box) => box.value));
  // A whole name means that node alone, so that node1 does not bring node10.
  const names = data.nodes.map((one) => one.toLowerCase());
  const exact = names.includes(name);
  const matches = names.map((one) => (exact ? one === name : one.includes(name)));
  const visible = new Set();
  for (const finding of findings) {
    let here = !name || !finding.runs.length;
    if (!here) eachNode(finding, (node) => { here ||= matches[node]; });
    const element = finding.element;
    element.hidden = !(here && statuses.has(element.dataset.status) && (!text || element.textContent.toLowerCase().includes(text)));
    if (!element.hidden) visible.add(finding);
  }
  byId("shown").textContent = `${visible.size} of ${findings.length} findings`;
  drawMap(names.flatMap((_, node) => (matches[node] ? [node] : [])), visible);
}

byId("filters").oninput = filter;
byId("filters").onreset = () => setTimeout(filter);
byId("filters").onsubmit = () => false;
byId("more").onclick = () => { limit += PAGE * 2; filter(); };
byId("fleet").onclick = (event) => { byId("node").value = event.target.title; filter(); };
byId("map").onclick = (event) => { if (event.target.hash) byId(event.target.hash.slice(1)).open = true; };
// On paper nothing can be clicked.
onbeforeprint = () => findings.forEach((one) => { one.element.open ||= one.status < SKIP; });

byId("filters").hidden = false;
byId("overview").hidden = !data.nodes.length;
if (data.nodes.length > 16) drawFleet();
filter();
