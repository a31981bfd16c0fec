// Renders reports in Chromium with the light and dark themes, a phone viewport and print media, and lists the defects.
//
// usage: node browser.cjs CHROMIUM SCREENSHOT_DIRECTORY OUTPUT_DIRECTORY...
"use strict";
const { chromium } = require("playwright-core");
const fs = require("node:fs");
const path = require("node:path");
const { pathToFileURL } = require("node:url");

const [executablePath, screenshotDirectory, ...outputDirectories] = process.argv.slice(2);
const BROWSER_FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--disable-background-networking",
  "--disable-component-update",
];
const VIEWS = {
  light: { viewport: { width: 1200, height: 1600 }, colorScheme: "light" },
  dark: { viewport: { width: 1200, height: 1600 }, colorScheme: "dark" },
  phone: { viewport: { width: 360, height: 1600 }, colorScheme: "light" },
};

// Runs in the page. Finds clipped labels, overlapping labels and figures without data.
function findFigureDefects() {
  const defects = [];
  for (const svg of document.querySelectorAll("svg")) {
    const reportDefect = (message) => defects.push(`${message} in "${svg.getAttribute("aria-label")}"`);
    const bounds = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")].map((element) => ({
      text: element.textContent,
      box: element.getBoundingClientRect(),
    }));
    for (const [index, { text, box: a }] of labels.entries()) {
      if (Math.max(bounds.left - a.left, a.right - bounds.right, bounds.top - a.top, a.bottom - bounds.bottom) > 0.5) {
        reportDefect(`"${text}" is clipped`);
      }
      for (const { text: otherText, box: b } of labels.slice(0, index)) {
        const overlapWidth = Math.min(a.right, b.right) - Math.max(a.left, b.left);
        const overlapHeight = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
        if (overlapWidth > 1 && overlapHeight > 1) reportDefect(`"${text}" overlaps "${otherText}"`);
      }
    }
    // Axes and grid lines use the text colour, so only data marks have a hexadecimal colour.
    const dataMarks = svg.querySelectorAll('path[stroke^="#"], path[fill^="#"], .heat path');
    if (![...dataMarks].some((shape) => shape.getBBox().width > 0)) reportDefect("no data");
  }
  return defects;
}

// Runs in the page. Finds horizontal overflow, empty elements and injected scripts.
function findLayoutDefects() {
  const defects = [];
  const { scrollWidth, clientWidth } = document.documentElement;
  if (scrollWidth > clientWidth) defects.push(`the page is ${scrollWidth} px wide in a viewport of ${clientWidth} px`);
  for (const element of document.querySelectorAll("tbody, .gallery, ul")) {
    if (!element.children.length) defects.push(`an empty <${element.localName}>`);
  }
  for (const heading of document.querySelectorAll("h2:last-child, h2:has(+ h2)")) {
    defects.push(`the section "${heading.textContent}" is empty`);
  }
  const availableWidth = document.querySelector("main").clientWidth;
  for (const container of document.querySelectorAll(".scroll")) {
    const isClipped = container.scrollWidth > container.clientWidth + 1 && container.scrollWidth < availableWidth;
    if (isClipped) {
      const caption = container.parentNode.querySelector("figcaption").textContent;
      defects.push(`"${caption}" overflows its container although it fits in <main>`);
    }
  }
  if (document.scripts.length !== 1) {
    defects.push(`expected 1 <script>, found ${document.scripts.length}; a name may be unescaped`);
  }
  return defects;
}

// Runs in the page. Clicks twice on the last column of the first table.
function findSortingDefects() {
  const table = document.querySelector("table");
  const header = table.querySelector("th:last-child");
  const clickAndCheckOrder = (sign) => {
    header.click();
    const cells = [...table.querySelectorAll("tbody td:last-child")];
    const numbers = cells.map((cell) => sign * parseFloat(cell.textContent)).filter((number) => !isNaN(number));
    return numbers.every((number, index) => index === 0 || numbers[index - 1] <= number);
  };
  return clickAndCheckOrder(-1) && clickAndCheckOrder(1) ? [] : ["clicking a header does not sort"];
}

async function checkReport(browser, outputDirectory, view) {
  const name = `${path.basename(outputDirectory)}-${view}`;
  const url = pathToFileURL(path.join(outputDirectory, "report.html")).href;
  const page = await browser.newPage(VIEWS[view]);
  const defects = [];
  page.on("console", (message) => defects.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => defects.push(`error: ${error.message}`));
  page.on("request", (request) => request.url() === url || defects.push(`loads ${request.url()}`));
  await page.goto(url);
  const height = await page.evaluate(() => Math.min(document.body.scrollHeight, 9600));
  const clip = { x: 0, y: 0, width: VIEWS[view].viewport.width, height };
  await page.screenshot({ path: path.join(screenshotDirectory, `${name}.png`), fullPage: true, clip });

  await page.evaluate(() => document.querySelectorAll("details").forEach((details) => (details.open = true)));
  defects.push(...(await page.evaluate(findLayoutDefects)));
  if (view === "light") {
    defects.push(...(await page.evaluate(findFigureDefects)), ...(await page.evaluate(findSortingDefects)));
    // The printable width of A4.
    await page.setViewportSize({ width: 700, height: 1000 });
    await page.emulateMedia({ media: "print" });
    await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
    defects.push(...(await page.evaluate(findLayoutDefects)).map((defect) => `in print, ${defect}`));
    const margin = { top: "12mm", bottom: "12mm", left: "12mm", right: "12mm" };
    await page.pdf({ path: path.join(screenshotDirectory, `${name}.pdf`), format: "A4", margin, pageRanges: "1-8" });
  }
  if (view === "dark") {
    // Labels must also fit in DejaVu Sans, the wider fallback font on systems without Arial.
    await page.addStyleTag({ content: "svg { font-family: 'DejaVu Sans'; }" });
    defects.push(...(await page.evaluate(findFigureDefects)));
  }
  await page.close();
  return defects.map((defect) => `${name}: ${defect}`);
}

(async () => {
  fs.mkdirSync(screenshotDirectory, { recursive: true });
  const browser = await chromium.launch({ executablePath, args: BROWSER_FLAGS });
  const defects = [];
  for (const outputDirectory of outputDirectories) {
    for (const view of Object.keys(VIEWS)) defects.push(...(await checkReport(browser, outputDirectory, view)));
  }
  await browser.close();
  console.log(defects.length ? defects.slice(0, 60).join("\n") : `${outputDirectories.length} reports have no defects`);
  process.exitCode = defects.length ? 1 : 0;
})();
