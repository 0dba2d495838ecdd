package huaweicloud

import (
	"regexp"

	"github.com/nodegroupkit/nodegroupkit/nodegroup"
)

// CCE and AS make their servers through ECS, so its codes can come by way of them.
// shortage_test.go has the source of each code and phrase.
var shortageCodes = byCode(map[nodegroup.Reason]string{
	nodegroup.ReasonNoCapacity: "CCE.01400021 CCE.01400022 CCE_CM.0021 AS.2038 AS.2043 Ecs.0018 Ecs.0044 Ecs.0319",
	nodegroup.ReasonQuota: "CCE.01400008 CCE.01400009 CCE.01400010 CCE.01400011 CCE.01400012 CCE.01400013 CCE.01400014 CCE.01400019 CCE.01400020 " +
		"CCE.01429004 AS.7111 AS.7112 AS.7113 AS.7114 AS.7115 Ecs.0001 Ecs.0013 Ecs.0021 Ecs.0022 Ecs.0067 Ecs.0070",
})

var (
	codeForm = regexp.MustCompile(`\b(?:AS|CCE|CCE_CM|Ecs)\.\d+`)
	// The word "quota" is not enough: it is also in permissions, and in failures to look one up.
	quotaWords = regexp.MustCompile(`(?i)(insufficient|exceed)[\w ]*quota|quota[\w ]*(insufficient|exceed|reached)|insufficient account balance|配额不足`)
	stockWords = regexp.MustCompile(`(?i)sold ?out|sell ?out|out of stock|insufficient (resource|capacity|in specified az)|resources are insufficient|` +
		`no available (flavors|node volumes)|not avalid volume|no valid host|售罄|资源不足`)
)

// failureOf classes what the cloud says by the first code of a shortage in it, and
// failing that by its words.
func failureOf(code, message string) nodegroup.Failure {
	failure := nodegroup.Failure{Reason: nodegroup.ReasonOther, Code: code, Message: message}
	message = message[:min(len(message), 1000)] // The expressions are slow, and the cause comes first.
	for _, code := range codeForm.FindAllString(code+" "+message, -1) {
		if reason, known := shortageCodes[code]; known {
			failure.Reason, failure.Code = reason, code
			return failure
		}
	}
	if quotaWords.MatchString(message) {
		failure.Reason = nodegroup.ReasonQuota
	} else if stockWords.MatchString(message) {
		failure.Reason = nodegroup.ReasonNoCapacity
	}
	return failure
}
