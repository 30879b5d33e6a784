package xmledit_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestXMLEdit(t *testing.T) {
	virtual.RunSpecs(t, "XML edit")
}
