// The least that a command does through a server: it starts Node, makes one request and prints the answer.
// An import would also load all that the module otherwise loads on first use.
const { request } = process.getBuiltinModule("node:http")

const options = { method: "POST", headers: { authorization: `Bearer ${process.env.HEDDLE_TOKEN}` } }
request(`${process.argv[2]}/api/shell.get`, options, (response) => response.pipe(process.stdout)).end()

export {}
