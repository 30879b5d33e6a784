package openapi_test

import (
	"net/http"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/openapi"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim/internal/rest"
)

func TestOpenAPI(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Checking against an OpenAPI description")
}

const file = `
parameters:
  size: {name: pageSize, in: query, required: true, maximum: 32}
paths:
  /1.0.0/things/{id}:
    put:
      parameters: [{$ref: "#/parameters/size"}, {in: body, schema: {$ref: "#/definitions/Thing"}}]
      responses: {"200": {schema: {$ref: "#/definitions/Thing"}}}
definitions:
  Error: {required: [message], properties: {message: {type: string}}}
  Named: {required: [name], properties: {name: {type: string}}}
  Thing: {allOf: [{$ref: "#/definitions/Named"}, {properties: {size: {type: integer}, owner: {$ref: "#/definitions/Named"}}}]}
`

var _ = DescribeTable("An exchange", func(change func(*rest.Exchange), complaint string) {
	description, err := openapi.Parse([]byte(file), map[string][]string{"Thing": {"newer"}})
	Expect(err).NotTo(HaveOccurred())
	e := rest.Exchange{
		Method: http.MethodPut, Path: "/cloudapi/1.0.0/things/urn:1/?pageSize=32", RequestBody: []byte(`{"name": "a", "size": null}`),
		Status: http.StatusOK, ReplyBody: []byte(`{"name": "a", "size": 1, "newer": true}`),
	}
	Expect(description.Check(e)).To(Succeed())
	change(&e)
	Expect(description.Check(e)).To(MatchError(ContainSubstring(complaint)))
},
	Entry("has an unknown route", func(e *rest.Exchange) { e.Method = http.MethodPost }, "no such route"),
	Entry("lacks a parameter", func(e *rest.Exchange) { e.Path = "/cloudapi/1.0.0/things/1" }, "pageSize is required"),
	Entry("has a parameter that is too large", func(e *rest.Exchange) { e.Path += "0" }, "32 at most"),
	Entry("has an unknown parameter", func(e *rest.Exchange) { e.Path += "&filter=a==b;c==d" }, "no query parameter filter"),
	Entry("lacks a field", func(e *rest.Exchange) { e.RequestBody = []byte(`{"name": null}`) }, "missing property 'name'"),
	Entry("has an unknown field", func(e *rest.Exchange) { e.RequestBody = []byte(`{"name": "a", "owner": {"name": "b", "age": 1}}`) }, "'age' not allowed"),
	Entry("has a field of the wrong type", func(e *rest.Exchange) { e.ReplyBody = []byte(`{"name": "a", "size": "1"}`) }, "want integer"),
	Entry("has the wrong status", func(e *rest.Exchange) { e.Status = http.StatusAccepted }, "status 202"),
	Entry("has an error of the wrong shape", func(e *rest.Exchange) { e.Status = http.StatusForbidden }, "the error is no Error"),
)
