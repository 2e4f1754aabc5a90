# The game's end of the Godot RL protocol. A step is one physics frame: this node runs first, and then its child.
extends Node

var peer = StreamPeerTCP.new()
var owes_step = false
onready var game = $Hill


func _ready():
	game.reseed(argument("env_seed", 0))
	peer.connect_to_host("127.0.0.1", argument("port", 11008))
	while peer.get_status() == StreamPeerTCP.STATUS_CONNECTING:
		OS.delay_msec(1)
	peer.set_no_delay(true)


func _physics_process(_delta):
	if owes_step:
		send({"type": "step", "obs": game.observations(), "reward": game.rewards, "done": game.done, "info": game.infos()})
	owes_step = false
	while not owes_step:
		var message = receive()
		match message.type:
			"env_info":
				send(game.env_info())
			"reset":
				if message.has("seed"):
					game.reseed(int(message.seed))
				game.reset()
				send({"type": "reset", "obs": game.observations()})
				return  # a frame without actions, in which the physics server learns the new positions
			"call":
				send({"type": "call", "returns": game.call(message.method)})
			"action":
				game.actions = message.action
				owes_step = true
			"close":
				get_tree().quit()
				return


func send(message):
	peer.put_utf8_string(to_json(message))  # with its length in front


func receive():
	var header = peer.get_data(4)
	if header[0] != OK:
		return {"type": "close"}
	var length = 0
	for place in 4:
		length += header[1][place] << (8 * place)
	return parse_json(peer.get_utf8_string(length))


func argument(key, default):
	for word in OS.get_cmdline_args():
		if word.begins_with("--%s=" % key):
			return int(word.split("=")[1])
	return default
