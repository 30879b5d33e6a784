package query_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/query"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestQuery(t *testing.T) { virtual.RunSpecs(t, "The query service") }

// namesFound runs a query on the table, for a user who sees only the rows without an owner.
func namesFound(table *query.Table, params string) (names []string) {
	GinkgoHelper()
	q, refused := query.Parse("type=disk&"+params, map[string]*query.Table{"disk": table}, query.DefaultMaxPageSize)
	Expect(refused).To(BeNil())
	for _, row := range q.Matches(func(row *query.Row) bool { return row.OwnerID == "" }) {
		names = append(names, row.Fields["name"])
	}
	return names
}

func disk(name, size string) *query.Row {
	return &query.Row{Fields: map[string]string{"name": name, "size": size}}
}

var _ = Describe("A table", func() {
	It("is filtered, and sorts numbers by their size", func() {
		table := query.NewTable("DiskRecord", 0, "name size")
		table.Put("1", disk("data-a", "10"))
		table.Put("2", disk("data-b", "9"))
		table.Put("3", disk("log", "1"))
		table.Put("4", &query.Row{OwnerID: "other", Fields: map[string]string{"name": "data-c"}})
		Expect(namesFound(table, "filter=name==DATA*&sortAsc=size")).To(Equal([]string{"data-b", "data-a"}))
		Expect(namesFound(table, "filter=size==1,name==data*;size!=9")).To(Equal([]string{"data-a", "log"}))
	})

	virtual.It("shows a new row, and the loss of one, only after its lag", func(context.Context) {
		table := query.NewTable("DiskRecord", time.Minute, "name size")
		table.Put("1", disk("a", "1"))
		Expect(namesFound(table, "")).To(BeEmpty())
		time.Sleep(time.Minute)
		table.Put("1", nil)
		Expect(namesFound(table, "")).To(ConsistOf("a"))
		time.Sleep(time.Minute)
		Expect(namesFound(table, "")).To(BeEmpty())
	})
})
