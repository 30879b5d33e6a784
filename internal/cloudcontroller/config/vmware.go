package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/safeyaml"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/credentials"
)

// These are where VMware's manifests mount the Secret and the zones, and the variable that may hold the cluster's ID.
const (
	vmwareCredentials = "basic-auth"
	vmwareZonesPath   = "/opt/vmware-cloud-director/ccm/vcloud-cse-zones.yaml"
	vmwareClusterID   = "CLUSTER_ID"
)

// vmwareFile is vcloud-ccm-config.yaml.
type vmwareFile struct {
	VCD          vmwareAccess `json:"vcd"`
	LoadBalancer struct {
		Network   string `json:"network"`
		VIPSubnet CIDR   `json:"vipSubnet"`
		CertAlias string `json:"certAlias"`
		OneArm    *struct {
			StartIP string `json:"startIP"`
			EndIP   string `json:"endIP"`
		} `json:"oneArm"`
		// These two decide nothing here. The ports of a Service always share an address, and have the Service's own numbers.
		SharedIP bool `json:"enableVirtualServiceSharedIP"`
		Ports    struct {
			HTTP  int32 `json:"http"`
			HTTPS int32 `json:"https"`
		} `json:"ports"`
	} `json:"loadbalancer"`
	ClusterID string `json:"clusterid"`
	VAppName  string `json:"vAppName"`
}

type vmwareAccess struct {
	Host     string `json:"host"`
	Org      string `json:"org"`
	VDC      string `json:"vdc"`
	HasZones bool   `json:"isZoneEnabledCluster"`
	// The login may stand in the file, though VMware advises against that. The folder's files override it.
	UserOrg      string `json:"userorg"`
	User         string `json:"user"`
	Password     string `json:"secret"`
	RefreshToken string `json:"refreshtoken"`
}

// vmwareZones is vcloud-cse-zones.yaml.
type vmwareZones struct {
	Type  string `json:"zoneType"`
	Zones []struct {
		Name string `json:"name"`
		VDC  string `json:"ovdcName"`
	} `json:"zones"`
}

func isVMwareFile(file safeyaml.File) bool {
	return !file.Has("kind") && slices.ContainsFunc([]string{"vcd", "clusterid", "vAppName"}, file.Has)
}

// readVMwareFile sets what VMware's file says. That includes a part of the credentials, so it also returns what completes those.
func (c *Config) readVMwareFile(file safeyaml.File, zonesPath string) (credentials.Translation, error) {
	var theirs vmwareFile
	if err := file.DecodeInto(&theirs); err != nil {
		return nil, fmt.Errorf("read as the file of VMware's cloud controller: %w", err)
	}
	id := cmp.Or(theirs.ClusterID, strings.TrimSpace(os.Getenv(vmwareClusterID)))
	switch {
	case theirs.VCD.Host == "":
		return nil, errors.New("vcd.host is missing")
	case theirs.VCD.Org == "":
		return nil, errors.New("vcd.org is missing")
	case id == "":
		return nil, fmt.Errorf("clusterid is missing, and so is the variable %s; without it, the load balancers of VMware's cloud controller cannot be found", vmwareClusterID)
	}

	// An ID is a URN that ends in a UUID, or else a name. The UUID alone leaves room in a mark.
	name := fmt.Sprintf("%.*s", maxClusterLength, id[strings.LastIndex(id, ":")+1:])
	*c = Config{APIVersion: APIVersion, Kind: Kind, Namespace: metav1.NamespaceSystem, Cluster: name, VMware: VMware{ClusterID: id}}
	if theirs.VAppName != "" {
		c.VApps = []string{theirs.VAppName}
	}
	if lb := theirs.LoadBalancer; lb.Network != "" {
		c.LoadBalancers = &LoadBalancers{Network: lb.Network, AddressRange: lb.VIPSubnet, Certificate: cmp.Or(lb.CertAlias, id+"-cert"), AlwaysDNAT: lb.OneArm != nil}
		if lb.OneArm != nil && c.LoadBalancers.InternalRange.UnmarshalText([]byte(lb.OneArm.StartIP+"-"+lb.OneArm.EndIP)) != nil {
			return nil, errors.New("loadbalancer.oneArm needs the IPv4 addresses startIP and endIP, in that order")
		}
	}

	if theirs.VCD.HasZones {
		if err := c.readVMwareZones(zonesPath); err != nil {
			return nil, fmt.Errorf("vcd.isZoneEnabledCluster is set, so --vmware-zones is read: %s: %w", zonesPath, err)
		}
	}
	if vdc := theirs.VCD.VDC; vdc != "" && !c.lists(vdc) {
		c.VDCs = append(c.VDCs, VDC{Name: vdc})
	}
	return theirs.VCD.translate, nil
}

func (c *Config) readVMwareZones(path string) error {
	file, err := parse(path)
	if err != nil {
		return err
	}
	var theirs vmwareZones
	if err := file.DecodeInto(&theirs); err != nil {
		return err
	}
	// If several zones name one VDC, VMware's controller goes by the last.
	for i, zone := range slices.Backward(theirs.Zones) {
		if zone.VDC == "" {
			return fmt.Errorf("zones[%d].ovdcName is missing", i)
		}
		if !c.lists(zone.VDC) {
			c.VDCs = slices.Insert(c.VDCs, 0, VDC{Name: zone.VDC, Zone: zone.Name})
		}
	}
	return nil
}

func (c *Config) lists(name string) bool {
	return slices.ContainsFunc(c.VDCs, func(vdc VDC) bool { return strings.EqualFold(vdc.Name, name) })
}

// translate turns the files of VMware's Secret into the keys of ours. Those that only ours has, such as caBundle, pass through.
func (a vmwareAccess) translate(files map[string][]byte) (map[string][]byte, error) {
	text := func(name, fallback string) string {
		return cmp.Or(strings.TrimSpace(credentials.Text(files[name])), fallback)
	}
	userOrg, user, qualified := strings.Cut(text("username", a.User), "/")
	if !qualified {
		userOrg, user = a.UserOrg, userOrg
	}
	if userOrg != "" && !strings.EqualFold(userOrg, a.Org) {
		return nil, fmt.Errorf("the user is one of org %q, but only a user of the cluster's own org %q can log in; put such a user, or its API token, into the Secret", userOrg, a.Org)
	}

	data := maps.Clone(files)
	data["url"], data["org"], data["username"] = []byte(a.Host), []byte(a.Org), []byte(user)
	data["apiToken"] = []byte(text("apiToken", text("refreshToken", a.RefreshToken)))
	if text("password", "") == "" {
		data["password"] = []byte(a.Password)
	}
	return data, nil
}
