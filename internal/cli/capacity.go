package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/console"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/driver"
)

type capacityReport struct {
	Classes []classCapacity `json:"classes"`
}

type classCapacity struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Machines is how many more fit. It is null if VCD shows no limit, or after an error.
	Machines  *int64         `json:"machines"`
	LimitedBy string         `json:"limitedBy,omitempty"`
	Limits    []driver.Limit `json:"limits"`
	Error     string         `json:"error,omitempty"`
}

// capacity is the command that estimates how many more Machines of each class fit into VCD.
func capacity(ctx context.Context, in *input) console.Report {
	var r capacityReport
	for _, class := range in.selected {
		c := classCapacity{Namespace: class.Namespace, Name: class.Name, Limits: []driver.Limit{}}
		var limits []driver.Limit
		secret, err := in.usableSecretOf(class)
		if err == nil {
			in.waitForVCD(ctx, class, secret)
			limits, err = in.driverFor(class).Capacity(ctx, class, secret)
		}
		if err != nil {
			c.Error = err.Error()
		} else if len(limits) > 0 {
			// The driver returns the tightest limit first.
			c.Machines, c.LimitedBy, c.Limits = &limits[0].Machines, limits[0].Resource, limits
		}
		r.Classes = append(r.Classes, c)
	}
	return r
}

func (r capacityReport) Failed() bool {
	return slices.ContainsFunc(r.Classes, func(c classCapacity) bool { return c.Error != "" })
}

func (r capacityReport) WriteTable(table io.Writer) {
	console.WriteRow(table, "CLASS", "MORE MACHINES", "LIMITED BY", "OTHER LIMITS")
	for _, c := range r.Classes {
		switch {
		case c.Error != "":
			console.WriteRow(table, c.Name, "unknown", "", "error: "+c.Error)
		case c.Machines == nil:
			console.WriteRow(table, c.Name, "no limit shown", "", "")
		default:
			var others []string
			for _, limit := range c.Limits[1:] {
				others = append(others, fmt.Sprintf("%s: %d", limit, limit.Machines))
			}
			console.WriteRow(table, c.Name, fmt.Sprint(*c.Machines), c.Limits[0].String(), strings.Join(others, ", "))
		}
	}
}
