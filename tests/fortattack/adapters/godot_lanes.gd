# Three independent lanes of two agents, with the habits of games made with the Godot RL plugin: a lane starts again
# by itself, starting sets `done`, and `done` is cleared once it has been sent. A push earns 1.
extends Node2D

const LENGTHS = [5, 2, 9]  # steps

var clocks = [0, 0, 0]
var unsent = [false, false, false]
var actions = []
var rewards = []
var done = []


func env_info():
	return {
		"type": "env_info",
		"n_agents": 6,
		"agent_policy_names": ["left", "right", "left", "right", "left", "right"],
		"observation_space": {"obs": {"space": "box", "size": [1]}},
		"action_space": {"push": {"action_type": "discrete", "size": 2}},
	}


func reseed(_value):
	pass


func reset():
	for lane in 3:
		start(lane)


func start(lane):
	clocks[lane] = 0
	unsent[lane] = true


func _physics_process(_delta):
	if not actions:
		return
	rewards = []
	done = []
	for lane in 3:
		clocks[lane] += 1
		if clocks[lane] == LENGTHS[lane]:
			start(lane)
		rewards += [actions[2 * lane].push, actions[2 * lane + 1].push]
		done += [unsent[lane], unsent[lane]]
		unsent[lane] = false
	actions = []


func observations():
	var rows = []
	for clock in clocks:
		rows += [{"obs": [clock]}, {"obs": [clock]}]
	return rows


func infos():
	return []
