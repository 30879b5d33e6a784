package vcdsim

import (
	"strings"
	"time"
)

// The query types.
const (
	vdcQuery      = "orgVdc"
	catalogQuery  = "catalog"
	templateQuery = "vAppTemplate"
	vAppQuery     = "vApp"
	vmQuery       = "vm"
	adminVMQuery  = "adminVM"
	taskQuery     = "task"
)

// row is what the query service knows of one object. It never changes.
type row struct {
	ref ref
	// fields holds paths where a record has URLs.
	fields   map[string]string
	metadata metadata
	owner    *user
}

// table is the query service's own copy of one type of object, which is what
// lets it lag behind.
type table struct {
	record  string
	columns []string
	lag     time.Duration
	rows    map[string]*row
	pending []pendingRow
}

type pendingRow struct {
	due time.Time
	id  string
	row *row
}

// newTables has its columns from the VCD 9.1 schema (queryRecordView.xsd) and,
// for 10.x, from the record types of go-vcloud-director.
func newTables(switches Switches) map[string]*table {
	lag, host := switches.QueryLag, ""
	if switches.ShowHosts {
		host = " hostName"
	}
	newTable := func(record string, lag time.Duration, columns string) *table {
		return &table{record: record, lag: lag, columns: strings.Fields(columns), rows: map[string]*row{}}
	}
	return map[string]*table{
		vdcQuery:     newTable("OrgVdcRecord", 0, "name orgName isEnabled isBusy status"),
		catalogQuery: newTable("CatalogRecord", 0, "name orgName isPublished isShared numberOfVAppTemplates"),
		templateQuery: newTable("VAppTemplateRecord", 0,
			"name description catalogName catalog org vdc vdcName creationDate status isBusy isEnabled isExpired"),
		vAppQuery: newTable("VAppRecord", lag,
			"name vdc vdcName ownerName status creationDate isDeployed isBusy isEnabled isExpired isAutoNature"),
		vmQuery: newTable("VMRecord", lag,
			"name container containerName vdc vdcName ownerName catalogName status isVAppTemplate isDeployed isBusy isDeleted "+
				"isExpired isAutoNature numberOfCpus memoryMB networkName ipAddress storageProfileName dateCreated autoUndeployDate autoDeleteDate vmToolsStatus vmPlacementPolicyId guestOs"+host),
		adminVMQuery: newTable("AdminVMRecord", lag, "name container vdc status isVAppTemplate hostName"),
		taskQuery: newTable("TaskRecord", 0,
			"name status progress startDate endDate object objectName objectType org orgName ownerName serviceNamespace"),
	}
}

// holdsLink reports whether a column refers to another object.
func holdsLink(column string) bool {
	switch column {
	case "container", "vdc", "org", "catalog", "object":
		return true
	}
	return false
}

// put sets the row of an object, or removes it if r is nil, after the lag.
func (t *table) put(id string, r *row) {
	t.pending = append(t.pending, pendingRow{due: time.Now().Add(t.lag), id: id, row: r})
	t.catchUp()
}

func (t *table) putNow(id string, r *row) {
	if r == nil {
		delete(t.rows, id)
		return
	}
	t.rows[id] = r
}

func (t *table) catchUp() {
	for len(t.pending) > 0 && !t.pending[0].due.After(time.Now()) {
		t.putNow(t.pending[0].id, t.pending[0].row)
		t.pending = t.pending[1:]
	}
}
