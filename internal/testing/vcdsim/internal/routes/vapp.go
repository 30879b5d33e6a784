package routes

import (
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/model"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/refusal"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/request"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/xmldoc"
)

func findVApp(c *rest.Call) (*model.VApp, *refusal.Refusal) {
	app := c.World.VApps[c.Target]
	if app == nil || !c.Session.User.Sees(app.Owner) {
		return nil, refusal.Forbidden("VAPP_VIEW", c.Target)
	}
	return app, nil
}

// compose answers with the new vApp, which has its task inside (recordings of astratto/vcloud-rest).
func compose(c *rest.Call, in *model.VDC) (rest.Reply, *refusal.Refusal) {
	params, refused := request.Decode[request.Compose](c.Content)
	if refused != nil {
		return rest.Reply{}, refused
	}
	task, refused := c.World.Compose(c.Caller(), in, params)
	if refused != nil {
		return rest.Reply{}, refused
	}
	answer := c.XMLReply(http.StatusCreated, "vApp", vAppElement(c, task.VApp))
	answer.Header.Set("Location", c.BaseURL+task.VApp.Ref().Path)
	return answer, nil
}

// composedVMs returns the names of the VMs that a compose or a recompose adds or removes.
func composedVMs(c *rest.Call) (names []string) {
	params, _ := request.Decode[request.Compose](c.Content) // The handler refuses a bad body.
	for _, item := range params.Items {
		names = append(names, model.NameOfClone(item))
	}
	for _, item := range params.DeleteItems {
		if v := c.World.VMs[item.ID()]; v != nil {
			names = append(names, v.Name)
		}
	}
	return names
}

func getVApp(c *rest.Call, app *model.VApp) (rest.Reply, *refusal.Refusal) {
	return c.OK("vApp", vAppElement(c, app))
}

func vAppElement(c *rest.Call, app *model.VApp) *xmldoc.Element {
	self, children := app.Ref(), xmldoc.New("Children")
	for _, v := range app.VMs {
		if v.Status != model.Unresolved || !c.World.Switches.HideUnfinishedVMs {
			children.Add(vmElement(c, v))
		}
	}
	return c.Resource("VApp", self).With(
		"status", strconv.Itoa(int(app.Status())), "deployed", strconv.FormatBool(app.Deployed), "ovfDescriptorUploaded", "true",
	).Add(
		c.Link("up", app.VDC.Ref()),
		c.Link("recompose", self.Below("/action/recomposeVApp", "recomposeVAppParams")),
		c.Link("down", self.Below("/metadata", "metadata")),
		xmldoc.Leaf("Description", app.Description),
		c.TasksElement(&app.Entity),
		leaseSection(c, app),
		networkConfigSection(c, app),
		xmldoc.Leaf("DateCreated", xmldoc.Timestamp(app.Created)),
		xmldoc.New("Owner", "type", xmldoc.MediaType("owner")).Add(c.Resource("User", app.Owner.Ref())),
		xmldoc.Leaf("InMaintenanceMode", false),
		children.UnlessEmpty(),
	)
}

func getLease(c *rest.Call, app *model.VApp) (rest.Reply, *refusal.Refusal) {
	return c.OK("leaseSettingsSection", leaseSection(c, app))
}

func leaseSection(c *rest.Call, app *model.VApp) *xmldoc.Element {
	self := app.Ref().Below("/leaseSettingsSection/", "leaseSettingsSection")
	return c.Section("LeaseSettingsSection", self, "Lease settings section").Add(
		c.Link("edit", self),
		xmldoc.Leaf("DeploymentLeaseInSeconds", xmldoc.Seconds(app.Lease.Runtime)),
		xmldoc.Leaf("StorageLeaseInSeconds", xmldoc.Seconds(app.Lease.Storage)),
		xmldoc.Leaf("DeploymentLeaseExpiration", xmldoc.Timestamp(app.RuntimeEnds)),
		xmldoc.Leaf("StorageLeaseExpiration", xmldoc.Timestamp(app.StorageEnds)),
	)
}

func getVAppMetadata(c *rest.Call, app *model.VApp) (rest.Reply, *refusal.Refusal) {
	return getMetadata(c, &app.Entity)
}

func getMetadata(c *rest.Call, e *model.Entity) (rest.Reply, *refusal.Refusal) {
	root := c.Resource("Metadata", e.Ref().Below("/metadata", "metadata"))
	return c.OK("metadata", e.Metadata.Entries(root, slices.Sorted(maps.Keys(e.Metadata))))
}
