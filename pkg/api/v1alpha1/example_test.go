package v1alpha1_test

import (
	"encoding/json"
	"fmt"

	machinev1alpha1 "github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api/v1alpha1"
)

func ExampleProviderSpec() {
	raw, err := json.Marshal(v1alpha1.ProviderSpec{
		TypeMeta:         metav1.TypeMeta{APIVersion: v1alpha1.APIVersion, Kind: v1alpha1.Kind},
		Cluster:          "dev",
		CatalogName:      "images",
		VAppTemplateName: "ubuntu-24.04",
		RAM:              v1alpha1.SizeOf(resource.MustParse("8Gi")),
		NIC:              v1alpha1.NIC{NetworkName: "nodes"},
		Repair:           &v1alpha1.Repair{Enabled: new(false)},
	})
	if err != nil {
		panic(err)
	}
	class := &machinev1alpha1.MachineClass{Provider: "VCD", ProviderSpec: runtime.RawExtension{Raw: raw}}

	// The controller will read the class in the same way.
	if _, err := api.DecodeProviderSpecFromMachineClass(class); err != nil {
		panic(err)
	}
	fmt.Println(string(raw))
	// Output: {"kind":"ProviderSpec","apiVersion":"vcd.gardener.cloud/v1alpha1","cluster":"dev","catalogName":"images","vAppTemplateName":"ubuntu-24.04","ram":"8Gi","networkName":"nodes","repair":{"enabled":false}}
}
