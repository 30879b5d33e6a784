package console

import (
	"io"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding"
)

// Worse returns the result that needs more attention.
func Worse(a, b finding.Result) finding.Result {
	order := []finding.Result{finding.Pass, finding.Warn, finding.Fail}
	return order[max(slices.Index(order, a), slices.Index(order, b))]
}

// Worst returns the result that stands for all the findings.
func Worst(findings []finding.Finding) finding.Result {
	result := finding.Pass
	for _, f := range findings {
		result = Worse(result, f.Result)
	}
	return result
}

// WriteFindings writes a row for each finding, and one for its advice.
func WriteFindings(table io.Writer, findings []finding.Finding) {
	for _, f := range findings {
		WriteRow(table, "  "+strings.ToUpper(string(f.Result)), f.Check, f.Message)
		if f.Advice != "" {
			WriteRow(table, " ", " ", "To do: "+f.Advice)
		}
	}
}
