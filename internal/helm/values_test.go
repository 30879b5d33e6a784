package helm_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/helm"
)

var _ = Describe("Merge", func() {
	type v = helm.Values

	DescribeTable("lays one values file over another",
		func(base, override, merged helm.Values) { Expect(helm.Merge(base, override)).To(Equal(merged)) },
		Entry("nothing", nil, nil, v{}),
		Entry("maps merge", v{"a": v{"b": 1, "c": 2}}, v{"a": v{"c": 3}}, v{"a": v{"b": 1, "c": 3}}),
		Entry("typed maps too", v{"a": map[string]string{"b": "1"}}, v{"a": v{"c": "2"}}, v{"a": v{"b": "1", "c": "2"}}),
		Entry("lists are replaced", v{"a": []any{1, 2}}, v{"a": []any{3}}, v{"a": []any{3}}),
		Entry("a map replaces a scalar", v{"a": 1}, v{"a": v{"b": 2}}, v{"a": v{"b": 2}}),
		Entry("a null is kept", v{"a": v{"b": 1}}, v{"a": nil, "c": nil}, v{"a": nil, "c": nil}),
	)

	It("shares nothing with its inputs", func() {
		base, override := v{"a": v{"b": 1}}, v{"list": []any{v{"c": 1}}}
		merged := helm.Merge(base, override)
		merged["a"].(v)["b"] = 2
		merged["list"].([]any)[0].(v)["c"] = 2
		Expect(base).To(Equal(v{"a": v{"b": 1}}))
		Expect(override).To(Equal(v{"list": []any{v{"c": 1}}}))
	})
})
