// A jest reporter that prints TAP, so that no other package is needed.
module.exports = class {
  onRunComplete(_contexts, { testResults }) {
    const points = [];
    const add = (ok, name, directive, details) => {
      const notes = details.flatMap((text) => text.split("\n")).map((line) => `\n# ${line}`);
      const title = name.replace(/\s+/g, " ").replaceAll("#", "\\#");
      points.push(`${ok ? "ok" : "not ok"} ${points.length + 1} - ${title}${directive}${notes.join("")}`);
    };
    for (const file of testResults) {
      for (const { status, fullName, failureMessages } of file.testResults) {
        const ran = status === "passed" || status === "failed";
        add(status !== "failed", fullName, ran ? "" : ` # SKIP ${status}`, failureMessages);
      }
      if (file.testExecError) {
        add(false, "the file itself", "", [file.testExecError.message, file.failureMessage ?? ""]);
      }
    }
    console.log(["", "TAP version 13", `1..${points.length}`, ...points].join("\n"));
  }
};
