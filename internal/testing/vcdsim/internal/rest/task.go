package rest

import (
	"net/http"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

// accepted answers a request with the task that it has started, unless the request was refused.
func (c *Call) accepted(t *model.Task, refused *refusal.Refusal) (Reply, *refusal.Refusal) {
	if refused != nil {
		return Reply{}, refused
	}
	answer := c.XMLReply(http.StatusAccepted, "task", c.TaskElement(t))
	answer.Header.Set("Location", c.BaseURL+t.Ref().Path)
	return answer, nil
}

// TaskElement renders a task.
func (c *Call) TaskElement(t *model.Task) *xmldoc.Element {
	owner := t.Owner()
	e := c.Resource("Task", t.Ref()).With(
		"status", string(t.Status), "operationName", t.Op.Name,
		"operation", t.Op.Code+" "+owner.Name+"("+owner.ID+")",
		"serviceNamespace", "com.vmware.vcloud", "cancelRequested", "false",
		"startTime", xmldoc.Timestamp(t.Start), "endTime", xmldoc.Timestamp(t.End), "expiryTime", xmldoc.Timestamp(t.Start.AddDate(0, 0, 90)),
	).Add(c.Resource("Owner", owner.Ref()))
	var details string
	if t.Failure != nil {
		e.Add(t.Failure.Element(t.RequestID))
		details = t.Failure.Text(t.RequestID)
	}
	var result *xmldoc.Element
	if t.Result != "" {
		result = xmldoc.New("Result").Add(xmldoc.Leaf("ResultContent", t.Result))
	}
	return e.Add(
		c.Resource("User", t.User.Ref()),
		c.Resource("Organization", t.Org.Ref()),
		xmldoc.Leaf("Progress", t.Progress()),
		xmldoc.New("Details").WithText(details),
		result,
	)
}

// TasksElement renders the tasks of an object. It returns nil if there are none.
func (c *Call) TasksElement(e *model.Entity) *xmldoc.Element {
	tasks := xmldoc.New("Tasks")
	for _, t := range e.Tasks {
		tasks.Add(c.TaskElement(t))
	}
	return tasks.UnlessEmpty()
}
