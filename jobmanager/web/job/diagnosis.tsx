import type { JobReport } from "../api/types";
import { fullSentence } from "../format";
import { Notice } from "../parts/basics";

/** Why the job is slow or silent. A running job always has a line, so that the page does not jump. */
export function Diagnosis({ report, choose }: { report: JobReport; choose(operator: number): void }) {
  if (report.diagnosis.length === 0) {
    return report.state === "RUNNING" ? <Notice kind="good">There is no sign of a problem.</Notice> : null;
  }
  return (
    <div className="diagnosis">
      {report.diagnosis.map(({ is_problem, node, text, advice }, index) => (
        <Notice key={index} kind={!is_problem ? "info" : report.state === "FAILED" ? "error" : "warning"}>
          <span className={is_problem ? "strong" : ""}>{fullSentence(text)}</span> {advice && fullSentence(advice)}{" "}
          {node !== undefined && (
            <button className="link" onClick={() => choose(node)}>
              Show operator
            </button>
          )}
        </Notice>
      ))}
    </div>
  );
}
