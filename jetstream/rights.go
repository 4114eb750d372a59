package jetstream

import (
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/portyard/portyard/protocol"
)

// Role decides what a member may do.
type Role string

// The roles.
const (
	// RoleNode takes jobs and reports on them, under its own name.
	RoleNode Role = "node"
	// RoleOperator may use every client command.
	RoleOperator Role = "operator"
	// RoleSubmitter may submit runs of what it uploads, and read those runs. They teach the fleet nothing.
	RoleSubmitter Role = "submitter"
	// RoleEnroller can only trade its file for the key of a node with a new name.
	RoleEnroller Role = "enroller"
	// RoleCoordinator owns the store on an external server.
	RoleCoordinator Role = "coordinator"
)

var roles = []Role{RoleNode, RoleOperator, RoleSubmitter, RoleEnroller, RoleCoordinator}

// OpJoin is the one request that an enroller may make.
const OpJoin = "join"

// rights are the subjects of one member. Nil lists mean no limit.
//
// NATS does not check the reply subject of a request, and the server and the coordinator answer
// with their own rights. So a member that is not trusted with the store is confined: it lives in an
// account of its own, which imports only what it may publish, and where every answer stays.
type rights struct {
	publish   []string
	subscribe []string
	confined  bool
	// notices is where the coordinator reaches a confined node.
	notices string
}

const (
	queueInfoSubjects = "$JS.API.CONSUMER.INFO." + queueStream + ".*"
	queuePullSubjects = "$JS.API.CONSUMER.MSG.NEXT." + queueStream + ".*"
	queueAckSubjects  = "$JS.ACK." + queueStream + ".>"
	// NATS's next format puts a domain and an account before the stream.
	queueAckSubjectsV2 = "$JS.ACK.*.*." + queueStream + ".>"
	joinSubject        = protocol.SubjectAPI + "." + OpJoin
	noticeSubjects     = protocol.SubjectInbox + ".>"
)

// exportedService is a subject that confined accounts can import.
type exportedService struct {
	subject  string
	response server.ServiceRespType
	// patience is how long the server keeps the way back open for an answer.
	patience time.Duration
}

// The coordinator answers a node through its notices, so that way back is never used.
var exportedServices = []exportedService{
	{protocol.SubjectNode + ".>", server.Singleton, time.Second},
	{protocol.SubjectStage + ".>", server.Singleton, 2 * time.Minute},
	{joinSubject, server.Streamed, time.Minute},
	{queueInfoSubjects, server.Singleton, time.Minute},
	{queuePullSubjects, server.Streamed, time.Minute},
	{queueAckSubjects, server.Singleton, time.Minute},
	{queueAckSubjectsV2, server.Singleton, time.Minute},
}

func (m Member) rights() rights {
	clientInbox := []string{protocol.SubjectInbox + "." + protocol.ClientSender + ".>"}
	switch m.Role {
	case RoleCoordinator:
		return rights{}
	case RoleOperator:
		return rights{
			publish:   []string{protocol.SubjectAPI + ".*", protocol.SubjectStage + "." + protocol.ClientSender + ".*.*"},
			subscribe: clientInbox,
		}
	case RoleSubmitter:
		// It speaks as a node does, under a name that no node can have, and cannot reach the queue.
		sender := protocol.SubmitterSender(m.Name)
		return rights{
			publish:   []string{protocol.SubjectNode + "." + sender + ".*", protocol.SubjectStage + "." + sender + ".*.*"},
			subscribe: []string{inbox(sender) + ".>"},
			confined:  true,
			notices:   inbox(sender) + ".>",
		}
	case RoleEnroller:
		return rights{publish: []string{joinSubject}, subscribe: clientInbox, confined: true}
	default:
		inbox := protocol.SubjectInbox + "." + m.Name + ".>"
		return rights{
			publish: []string{
				protocol.SubjectNode + "." + m.Name + ".*", protocol.SubjectStage + "." + m.Name + ".*.*",
				queueInfoSubjects, queuePullSubjects, queueAckSubjects, queueAckSubjectsV2,
			},
			subscribe: []string{inbox},
			confined:  true,
			notices:   inbox,
		}
	}
}

// account names a confined member's account.
func (m Member) account() string { return "PORTYARD_" + string(m.Role) + "_" + m.Name }
