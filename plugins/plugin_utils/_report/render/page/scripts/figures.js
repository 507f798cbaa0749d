// SPDX-License-Identifier: GPL-3.0-or-later
// Each host's measurements, from page/host_figures.py.

const figures = JSON.parse(byId("host-figures").textContent);
const cohorts = new Map(figures.cohorts.map((cohort) => [cohort.name, { ...cohort, units: new Map(cohort.units) }]));

function readResult(place) {
  const texts = figures.worded[place].map((text) => figures.texts[text]);
  const [cohort, reference, profile, workload, subject, change, interval, verdict] = texts;
  const contrast = profile && `${profile} against ${reference}`;
  return { cohort: cohorts.get(cohort), reference, profile, contrast, workload, subject, change, interval, verdict };
}

const resultsOf = (host) => figures.results[host].map(readResult);
const leadNumber = (host) => figures.leads[host]?.[0];

// The figure that the card of the host's cohort leads with, on this host.
const leadOf = (host) => figures.leads[host] && readResult(figures.leads[host][1]);

// The host's score in each of its boots, by cohort and then by workload.
function seriesOf(host) {
  const series = new Map();
  for (const [number, column, ...values] of figures.boots[host]) {
    const [name, profile, ...workloads] = figures.columns[column];
    const cohort = cohorts.get(name);
    // A crossover has no figures of single hosts.
    if (values.length && !series.has(cohort)) series.set(cohort, new Map());
    values.forEach((value, place) => addTo(series.get(cohort), workloads[place], { number, profile, value }));
  }
  return series;
}

const plainQuantity = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });
const largeQuantity = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, notation: "compact" });
const quantity = (value) => (value < 1e5 ? plainQuantity : largeQuantity).format(value);

// "5,000 to 5,440 req/s": the geometric means of the boots under the result's two profiles.
function fromTo(result, workload, points = []) {
  const means = [result.reference, result.profile].map((profile) => {
    const own = points.filter((point) => point.profile === profile);
    return Math.exp(own.reduce((sum, point) => sum + Math.log(point.value), 0) / own.length);
  });
  const [unit] = result.cohort.units.get(workload) ?? [""];
  return means.every(Number.isFinite) ? `${means.map(quantity).join(" to ")} ${unit}`.trim() : "";
}

