kind: scores
title: Rainbow on Atari after 100k agent steps
note: Published scores are from Table 5 of the A-LIX paper. OTRainbow has the settings of Dopamine.
games: [alien, amidar, assault, asterix, bank_heist, battle_zone, boxing, breakout, chopper_command,
    crazy_climber, demon_attack, freeway, frostbite, gopher, hero, jamesbond, kangaroo, krull,
    kung_fu_master, ms_pacman, pong, private_eye, qbert, road_runner, seaquest, up_n_down]
methods: [der, otrainbow, "published:efficient_rainbow", "published:otrainbow"]
