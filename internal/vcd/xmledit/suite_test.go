package xmledit_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestXmlEdit(t *testing.T) {
	virtual.RunSpecs(t, "XML edit")
}
